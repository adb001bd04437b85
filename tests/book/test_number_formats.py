"""Chapter 6's `split` and `join` agree with NumPy and ml_dtypes."""

import ast
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from rehearsal import read_cells

CHAPTER = Path(__file__).parents[2] / "book/chapters/06-quantization.ipynb"
TYPES = {
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "E4M3": ml_dtypes.float8_e4m3fn,
    "E5M2": ml_dtypes.float8_e5m2,
    "E2M1": ml_dtypes.float4_e2m1fn,
}


@pytest.fixture(scope="module")
def page():
    names = {}
    for cell in read_cells(CHAPTER):
        if cell.kind == "code" and ("def split(" in cell.source or "def join(" in cell.source):
            definitions = ast.parse(cell.source).body[:-1]  # the last statement only shows them
            exec(compile(ast.Module(definitions, []), CHAPTER.name, "exec"), names)
    return names


@pytest.mark.parametrize("name", TYPES)
def test_values_ties_and_overflows_round_as_in_the_libraries(page, name):
    (E, M, _), dtype = page["FORMATS"][name], np.dtype(TYPES[name])
    count, unsigned = 2 ** (E + M), f"u{dtype.itemsize}"
    codes = np.arange(count) if count <= 2**15 else np.random.default_rng(0).choice(count, 5000)
    with np.errstate(all="ignore"):
        neighbours = np.minimum([codes, codes + 1], count - 1)
        low, high = neighbours.astype(unsigned).view(dtype).astype(float)
        np.testing.assert_array_equal([page["join"](0, *divmod(c, 2**M), name) for c in codes], low)
        x = np.concatenate([low, (low + high) / 2, (3 * low + high) / 4, low * 1.04, [1e-60, 1e60]])
        x = x.astype(float if name == "fp32" else np.float32)
        x = np.concatenate([x, -x])[np.tile(np.isfinite(x), 2)]
        expected = x.astype(dtype).view(unsigned)
    fields = (page["split"](value, name) for value in x.tolist())
    np.testing.assert_array_equal([s << E + M | e << M | m for s, e, m in fields], expected)


def test_tf32_has_the_digits_of_fp16_and_the_range_of_fp32(page):
    for x in np.random.default_rng(0).uniform(1, 2, 1000).tolist():
        for power in (2.0**-120, 1, 2.0**120):
            assert page["stored"](x * power, "tf32") == float(np.float16(x)) * power

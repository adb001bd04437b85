"""Check several ways of computing one thing, then time them side by side."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from gpubook import machine
from gpubook.measure._arrays import arrays_in, is_several, library, on_gpu
from gpubook.measure._check import check
from gpubook.measure._limits import Limit, copy_bandwidth, matmul_rate
from gpubook.measure._memory import is_out_of_memory, release_pools
from gpubook.measure._precision import is_whole, precision_of
from gpubook.measure._results import Result, Row, Sweep
from gpubook.measure._timing import Call, same_stream, time_calls

_OUT_OF_MEMORY = "out of memory"
_INTERPRETED = "checked, not timed"


@dataclass(frozen=True)
class Case:
    """One problem, and the calls that should each return its answer.

    Give `flops` or `bytes` to get a rate rather than a bare time. `part` is an index, such as
    `np.s_[..., -64:, :]`, for when `expected` holds only that part of a large answer. `dtype` and
    `scale` go to `check`. `expected`, `flops`, `bytes` and `dtype` may be dictionaries by name.
    A call may return a tuple of arrays, each of which is checked.
    """

    calls: Mapping[str, Call]
    expected: Any
    _: KW_ONLY
    flops: float | Mapping[str, float] | None = None
    bytes: float | Mapping[str, float] | None = None
    part: Any = None
    dtype: Any = None
    scale: float | None = None

    def __post_init__(self) -> None:
        if self.flops is not None and self.bytes is not None:
            raise ValueError("Give `flops` or `bytes`, not both: choose the one that limits speed.")
        for name, call in self.calls.items():
            if not callable(call):
                raise TypeError(
                    f"{name!r} must be a function of no arguments: write `lambda: ...`."
                )


def benchmark(calls: Mapping[str, Call], expected: Any, *, title: str = "", **case: Any) -> Result:
    """Check each call's result against `expected`, and only then time it. See `Case` for options.

    The result shows as a table and a plot against this GPU's measured limit.
    """
    return _run(Case(calls, expected, **case), title)


def sweep(
    make_case: Callable[[Any], Case], sizes: Iterable[Any], *, xlabel: str = "size", title: str = ""
) -> Sweep:
    """Benchmark `make_case(size)` at every size."""
    results = {}
    for size in sizes:
        try:
            results[size] = _run(make_case(size), f"{xlabel} {size}")
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            results[size] = Result({}, None, None, "", fault=_OUT_OF_MEMORY)
        release_pools()
    return Sweep(results, xlabel, title)


def _run(case: Case, title: str) -> Result:
    errors, faults, gpu_types = {}, {}, {}
    for name in case.calls:
        try:
            with same_stream():
                errors[name], timed, gpu_types[name] = _verify(case, name)
            if not timed:
                faults[name] = _INTERPRETED
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            faults[name] = _OUT_OF_MEMORY
        if faults.get(name) == _OUT_OF_MEMORY:  # out here, the traceback has let go of its arrays
            release_pools(collect=True)

    timings = time_calls({name: call for name, call in case.calls.items() if name not in faults})
    work = case.bytes if case.flops is None else case.flops
    rows = {
        name: Row(timings.get(name), _for(work, name), errors.get(name), faults.get(name, ""))
        for name in case.calls
    }
    unit = None if work is None else "GB/s" if case.flops is None else "TFLOP/s"
    return Result(rows, unit, _limit(unit, [t for t in gpu_types.values() if t]), title)


def _verify(case: Case, name: str) -> tuple[float, bool, Any]:
    """Return a call's error, whether to time it, and the type it works in if that is on the GPU."""
    result, dtype = case.calls[name](), _for(case.dtype, name)
    compared = _part_of(result, case.part)
    try:
        match = check(compared, _for(case.expected, name), dtype=dtype, scale=case.scale)
    except AssertionError as error:
        raise AssertionError(f"{name} is wrong, so nothing was timed. {error}") from None
    # The interpreter's time says nothing about a kernel.
    on_card = [array for array in arrays_in(result) if on_gpu(array)]
    from_torch = any(library(array) == "torch" for array in arrays_in(result))
    interpreted = machine.interpreting() and from_torch and not on_card
    return match.error, not interpreted, (dtype or on_card[0].dtype) if on_card else None


def _part_of(result: Any, part: Any) -> Any:
    if part is None or result is None:
        return result
    return [_part_of(each, part) for each in result] if is_several(result) else result[part]


def _for(option: Any, name: str) -> Any:
    return option.get(name) if isinstance(option, Mapping) else option


def _limit(unit: str | None, gpu_types: list[Any]) -> Limit | None:
    if unit is None or not gpu_types:
        return None
    if unit == "GB/s":
        return Limit("copy speed", copy_bandwidth())
    precisions = [precision_of(dtype) for dtype in gpu_types if not is_whole(dtype)]
    if not precisions:
        return None
    narrowest = max(precisions, key=lambda precision: precision.unit).name
    if narrowest.startswith("float8"):
        return None if machine.missing("fp8") else Limit("FP8 matmul speed", matmul_rate("fp8"))
    return Limit(f"{narrowest} matmul speed", matmul_rate(narrowest))

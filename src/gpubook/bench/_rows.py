"""The benchmarks: each one's name, peer, required ratio, and where its cases are set up."""

from dataclasses import dataclass

MEMORY = "attention_memory"  # measured like a row, but in bytes, so it has no ratio


@dataclass(frozen=True)
class Row:
    """`cases` is "module:function", a generator of cases or of finished figures.

    `must` is the least geometric mean of the cases' ratios that an H100 or H200 should show.
    """

    name: str
    peer: str
    must: float | None
    cases: str
    needs: tuple[str, ...] = ()


_COPY = "a copy of as many bytes"
_FLASH = "torch's FlashAttention-2"

ROWS = {
    row.name: row
    for row in (
        Row("attention", "cuDNN SDPA", 0.85, "._attention:forward", ("cudnn",)),
        Row("attention_backward", _FLASH, 0.95, "._attention:backward", ("cudnn",)),
        Row("matmul", "cuBLAS", 0.93, "._matmul:bfloat16"),
        Row("matmul_fp8", "torch._scaled_mm", 0.80, "._matmul:fp8", ("fp8",)),
        Row("softmax", _COPY, 0.85, "._streaming:softmax"),
        Row("rms_norm", _COPY, 0.85, "._streaming:rms_norm"),
        Row("swiglu", _COPY, 0.85, "._streaming:swiglu"),
        Row("rope", _COPY, 0.85, "._streaming:rope"),
        Row("transpose", _COPY, 0.85, "._streaming:transpose"),
        Row("paged_decode", "cuDNN paged SDPA", 0.92, "._decode:paged", ("cudnn",)),
        Row("paged_decode_8bit", "our bf16 kernel", 1.3, "._decode:paged_8bit"),
        Row("gemv_int4", "bf16 linear", 2.0, "._decode:gemv_int4"),
        Row("decode_1b", "the floor", 0.70, "._steps:llama_1b"),
        Row("decode_8b", "the floor", 0.86, "._steps:llama_8b", ("memory=24GB",)),
        Row(MEMORY, "", None, "._attention:memory"),
    )
}

"""The benchmarks of a mixture of experts: the grouped matmul, and a whole layer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from triton.runtime import Autotuner
from triton.testing import do_bench

from gpubook import kernels
from gpubook.bench._case import Case, Settings
from gpubook.bench._inputs import label, randn, sample
from gpubook.graphs.moe import grouped_call
from gpubook.kernels import reference
from gpubook.measure import check

# Rows, experts, K and N: Qwen3-30B-A3B's two products, Mixtral's gate, and a small batch.
SHAPES = (
    (65_536, 128, 2048, 1536), (65_536, 128, 768, 2048), (16_384, 8, 4096, 14_336),
    (256, 128, 2048, 1536),
)  # fmt: skip
EXPERTS, TOP_K, WIDTH, HIDDEN = 128, 8, 2048, 768
# A layer rounds to bfloat16 three to six times. One expert in error would cost about 30%.
MOST_ERROR = 0.015


def grouped() -> Iterator[Case]:
    for shape in SHAPES:
        yield grouped_case(*shape)
    yield grouped_case(*SHAPES[0], skewed=True)


def grouped_case(rows: int, experts: int, k: int, n: int, skewed: bool = False) -> Case:
    """Each row draws an expert: evenly, or with the i-th expert 1/i as likely as the first."""
    odds = torch.arange(1, experts + 1, device="cuda") ** (-1.0 if skewed else 0.0)
    owners = torch.multinomial(odds, rows, replacement=True).sort().values
    offsets = _offsets(owners, experts)
    x, weights = randn(rows, k), randn(experts, n, k).mT  # as checkpoints store them
    some = sample(rows).sort().values
    expected = reference.grouped_matmul(x[some], weights, _offsets(owners[some], experts))
    ends = offsets[1:].clone()
    peers = {"torch._grouped_mm": partial(torch._grouped_mm, x, weights, ends)}
    return Case(
        label(rows, experts, k, n) + ", skewed" * skewed,
        partial(kernels.grouped_matmul, x, weights, offsets),
        {**peers, **_cudnn_plans(x, weights, offsets)},
        lambda out: check(out.view(rows, n)[some], expected).error,
        {"flops": 2 * rows * k * n},
    )


def _offsets(owners: Tensor, experts: int) -> Tensor:
    return torch.searchsorted(owners, torch.arange(experts + 1, device="cuda"), out_int32=True)


def _cudnn_plans(x: Tensor, weights: Tensor, offsets: Tensor) -> Settings:
    import cudnn

    from gpubook.bench._plans import every_plan

    if cudnn.backend_version() < 91800:  # which has no such operation
        return {}
    try:
        plans = every_plan(grouped_call(x, weights, offsets))
    except cudnn.cudnnGraphNotSupportedError:
        return {}
    return {f"cuDNN {name}": plan for name, plan in plans.items()}


def layer() -> Iterator[Case]:
    gate_up = randn(EXPERTS, 2 * HIDDEN, WIDTH) * WIDTH**-0.5
    down = randn(EXPERTS, WIDTH, HIDDEN) * HIDDEN**-0.5
    for tokens in (32, 8192):
        yield layer_case(tokens, gate_up, down)


def layer_case(tokens: int, gate_up: Tensor, down: Tensor) -> Case:
    """All three are handed the router's choices, as their interfaces ask."""
    x = randn(tokens, WIDTH)
    top, chosen = torch.randn(tokens, EXPERTS, device="cuda").topk(TOP_K)
    shares, some = top.softmax(1).bfloat16(), sample(tokens)
    expected = reference.expert_layer(x[some], gate_up, down, chosen[some], shares[some])

    def verify(out: Tensor) -> float:
        error = float(((out[some] - expected).norm(dim=1) / expected.norm(dim=1)).max())
        assert error <= MOST_ERROR, f"A token's result is {error:.1%} off."
        return error

    theirs = partial(_transformers_experts(gate_up, down), x, chosen, shares)
    liger = partial(_tuned_afresh_liger(), x, gate_up, down, chosen.int(), shares)
    return Case(
        label(tokens, f"{TOP_K} of {EXPERTS}", WIDTH, HIDDEN),
        partial(kernels.expert_layer, x, gate_up, down, chosen, shares),
        {"transformers grouped_mm": theirs, "Liger": liger},
        verify,
        {"flops": 6 * tokens * TOP_K * WIDTH * HIDDEN},
    )


def _transformers_experts(gate_up: Tensor, down: Tensor) -> Any:
    from transformers import AutoConfig
    from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts

    config: Any = AutoConfig.for_model(
        "qwen3_moe", hidden_size=WIDTH, moe_intermediate_size=HIDDEN, num_experts=EXPERTS,
        experts_implementation="grouped_mm",
    )  # fmt: skip
    with torch.device("meta"):
        experts = Qwen3MoeExperts(config)
    experts.load_state_dict({"gate_up_proj": gate_up, "down_proj": down}, assign=True)
    return experts.requires_grad_(False)


def _tuned_afresh_liger() -> Any:
    """Liger tunes once for each size of the weights, so the first case would choose for both."""
    from liger_kernel.ops import fused_moe

    for kernel in vars(fused_moe).values():
        if isinstance(kernel, Autotuner):
            kernel.cache.clear()
            kernel.do_bench = partial(do_bench, warmup=2, rep=8)
    return fused_moe.LigerFusedMoEFunction.apply

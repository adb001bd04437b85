"""The check for the challenge "The experts of gpt-oss"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import Case, Challenge, Mistake, Race, Trace, laid_out, randn

_LIMIT, _SLOPE = 7.0, 1.702
_CROWD, _MOST_LOADS = 40, 5  # the pairs on each busy expert of one case, and loads of a weight


def _layer(
    args: dict[str, np.ndarray],
    *,
    limit: float = _LIMIT,
    least: float = -_LIMIT,
    halves: bool = False,
    slope: float = _SLOPE,
) -> np.ndarray:
    """Each pair's answer, as (tokens, k, width). The options make a reader's mistakes."""
    x, chosen = args["x"].astype(float), args["chosen"]
    both = np.einsum("tw,tkwh->tkh", x, args["gate_up"][chosen]) + args["gate_up_bias"][chosen]
    gate, up = np.split(both, 2, axis=-1) if halves else (both[..., ::2], both[..., 1::2])
    gate, up = np.minimum(gate, limit), np.clip(up, least, limit)
    bent = (up + 1) * gate / (1 + np.exp(-slope * gate))
    return np.einsum("tkh,tkhw->tkw", bent, args["down"][chosen]) + args["down_bias"][chosen]


def _case(tokens: int, k: int, experts: int, width: int, hidden: int, layout: str) -> Case:
    def half(*shape: int, size: float, seed: str) -> np.ndarray:
        return (size * randn(*shape, seed=seed)).astype(np.float16)

    scores = randn(tokens, experts)
    if tokens == _CROWD:
        scores[:, [1, 3]] += 100
    chosen = np.argsort(-scores, axis=1)[:, :k].astype(np.int32)
    mix = np.random.default_rng(tokens).dirichlet([2] * k, tokens).astype(np.float32)
    args = {
        "x": laid_out(half(tokens, width, size=1, seed="x"), layout),
        "chosen": chosen,
        "mix": mix,
        "gate_up": half(experts, width, 2 * hidden, size=4 / width**0.5, seed="w"),  # some pass 7
        "gate_up_bias": half(experts, 2 * hidden, size=1, seed="b"),
        "down": half(experts, hidden, width, size=0.1 / hidden**0.5, seed="down"),
        "down_bias": half(experts, width, size=1, seed="c"),
    }

    def mixed(answers: np.ndarray) -> np.ndarray:
        return (mix[..., None] * answers).sum(axis=1)

    answers, bias = _layer(args), args["down_bias"][chosen].astype(float)
    return Case(
        f"a {layout} x of {tokens} × {width}, hidden {hidden}, and {k} of {experts} experts",
        args,
        returns=mixed(answers).astype(np.float16),
        mistakes={
            "The columns of `gate` and `up` alternate.": mixed(_layer(args, halves=True)),
            "`gate` and `up` have not been limited to 7.": mixed(
                _layer(args, limit=np.inf, least=-np.inf)
            ),
            "`up` has a lower limit too, of −7.": mixed(_layer(args, least=-np.inf)),
            "The sigmoid is of 1.702 × gate.": mixed(_layer(args, slope=1)),
            "`gate_up_bias` has been left out.": mixed(
                _layer(args | {"gate_up_bias": 0 * args["gate_up_bias"]})
            ),
            "`down_bias` has been left out.": mixed(answers - bias),
            "`down_bias` is weighted with the rest of the answer.": mixed(answers - bias)
            + bias.sum(axis=1),
            "The answers have not been weighted.": answers.sum(axis=1),
        },
        scale=1,
    )


def _cases() -> Iterator[Case]:
    yield _case(7, 2, 3, 20, 24, "contiguous")
    yield _case(1, 1, 1, 1, 1, "contiguous")
    yield _case(_CROWD, 2, 5, 72, 56, "transposed")
    yield _case(3, 3, 3, 270, 135, "spread")
    yield _case(135, 2, 2, 32, 16, "contiguous")


def _race() -> Race:
    import torch

    tokens, k, experts, width = 4096, 4, 32, 2880

    def half(*shape: int, size: float = 1) -> Any:
        return torch.randn(shape, device="cuda", dtype=torch.float16).mul_(size)

    best, chosen = torch.randn(tokens, experts, device="cuda").topk(k)
    x, chosen, mix = half(tokens, width), chosen.int(), best.softmax(dim=1)
    gate_up, gate_up_bias = half(experts, width, 2 * width, size=0.02), half(experts, 2 * width)
    down, down_bias = half(experts, width, width, size=0.02), half(experts, width)

    def loop() -> Any:
        out = torch.zeros_like(x, dtype=torch.float32)
        for e in range(experts):
            token, j = torch.where(chosen == e)
            both = torch.addmm(gate_up_bias[e], x[token], gate_up[e])
            gate, up = both[:, ::2].clamp(max=_LIMIT), both[:, 1::2].clamp(-_LIMIT, _LIMIT)
            bent = (up + 1) * gate * torch.sigmoid(_SLOPE * gate)
            out.index_add_(0, token, torch.addmm(down_bias[e], bent, down[e]) * mix[token, j, None])
        return out.half()

    return Race(
        f"{tokens:,} tokens of gpt-oss-20b",
        lambda layer: layer(x, chosen, mix, gate_up, gate_up_bias, down, down_bias),
        {"a loop in PyTorch": loop},
        flops=6 * tokens * k * width * width,
        precision="bfloat16",  # the loop rounds to float16 after each of its many steps
    )


def _no_waste(case: Case, trace: Trace) -> None:
    """A GEMV for each pair gives the right values too, and so do five separate steps."""
    if len(case.args["x"]) != _CROWD:
        return
    gate_up, down, pairs = case.args["gate_up"], case.args["down"], case.args["chosen"].size
    _, hidden, width = down.shape
    for region in trace._regions:
        is_weights = region.owned.size in (gate_up.size, down.size) and not region.select("store")
        if is_weights and (times := region.times("load").max()) > _MOST_LOADS:
            raise Mistake(
                f"The values are right, but a weight is loaded {times} times, "
                f"and the most allowed is {_MOST_LOADS}.",
                "Sort the pairs, so that a tile of 16 or more rows can share each load.",
            )
    # The bent rows, the answers (stored, or added atomically), the output, and the sort.
    most = pairs * (hidden + width) + _CROWD * width + 16 * pairs
    if (stored := trace.stores) > most:
        raise Mistake(
            f"The values are right, but the kernels store {stored:,} numbers, "
            f"and a fused layer needs at most {most:,}.",
            "Gather in the first product's loads, and bend in its epilogue.",
        )


CHALLENGE = Challenge(_cases, race=_race, audit=_no_waste)

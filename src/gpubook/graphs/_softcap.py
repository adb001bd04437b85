"""Soft-capping as a `score_mod`: pointwise operations that cuDNN fuses into its SDPA kernel.

cuDNN refuses its own masks beside a `score_mod`, so the mask is made here too, from each score's
row and column. Its composite kernel skips the hidden tiles of a plain `row ≥ column`. Under any
other mask every tile is computed.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

# Finite, since a row's first tiles may be wholly hidden, and −∞ less −∞ is NaN. A power of two,
# since its product with log₂e is then exact, whether or not that is fused with the subtraction.
_HIDDEN = -(2.0**120)


def cap_inputs(
    softcap: float, q_length: int, k_length: int, causal: bool, window: int | None
) -> dict[str, Tensor]:
    """The numbers that `CappedScores` needs, by name. They stay on the host."""
    numbers = {"cap": softcap, "over_cap": 1 / softcap, "hidden": _HIDDEN}
    if not causal:
        numbers["k_length"] = k_length  # hides the keys that fill up the last tile
    elif q_length != k_length or window is not None:
        numbers["nearest"] = q_length - k_length  # the least that query − key may be
        if window is not None:
            numbers["too_far"] = q_length - k_length + window
    dtypes = {float: torch.float32, int: torch.int32}
    return {
        name: torch.full((1, 1, 1, 1), number, dtype=dtypes[type(number)], device="cpu")
        for name, number in numbers.items()
    }


class CappedScores:
    """The two callbacks of one graph. The backward one uses a tensor that the forward one made."""

    def __init__(self, numbers: Mapping[str, Any]) -> None:
        self.numbers = numbers
        self.triangle = not {"k_length", "nearest"} & numbers.keys()

    def forward_options(self) -> dict[str, Any]:
        import cudnn

        form = {"implementation": cudnn.attention_implementation.COMPOSITE} if self.triangle else {}
        return {"score_mod": self.forward, **form}

    def forward(self, graph: Any, scores: Any) -> Any:
        import cudnn

        numbers, types = self.numbers, cudnn.data_type
        self.squashed = graph.mul(a=scores, b=numbers["over_cap"])
        scores = graph.mul(a=graph.tanh(input=self.squashed), b=numbers["cap"])

        def whole(operation: Any, **inputs: Any) -> Any:
            return operation(**inputs, compute_data_type=types.INT32).set_data_type(types.INT32)

        def index(scores: Any, axis: int) -> Any:
            return whole(graph.gen_index, input=scores, axis=axis)

        def keep(scores: Any, compare: Any, place: Any, limit: Any) -> Any:
            seen = compare(input=place, comparison=limit, compute_data_type=types.BOOLEAN)
            seen.set_data_type(types.BOOLEAN)
            return graph.binary_select(input0=scores, input1=numbers["hidden"], mask=seen)

        if self.triangle:
            return keep(scores, graph.cmp_ge, index(scores, 2), index(scores, 3))
        tests = {"k_length": graph.cmp_lt, "nearest": graph.cmp_ge, "too_far": graph.cmp_lt}
        for name, compare in tests.items():
            if name in numbers:
                # Comparing the key with query + offset builds too, but can give a wrong mask.
                place = index(scores, 3)
                if name != "k_length":
                    place = whole(graph.sub, a=index(scores, 2), b=place)
                scores = keep(scores, compare, place, numbers[name])
        return scores

    def backward(self, graph: Any, gradient: Any) -> Any:
        return graph.tanh_backward(loss=gradient, input=self.squashed)  # the two caps cancel

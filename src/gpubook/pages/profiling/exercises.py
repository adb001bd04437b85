"""The checks for the lab "Profiling"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import gpubook
from gpubook.learn.kit import Case, Custom, Function, Mistake, Prediction, Race, randn

# Tensor methods that need a value, or a shape that depends on values, on the CPU.
_WAITS = frozenset(
    {"item", "tolist", "cpu", "numpy", "nonzero", "masked_select"}
    | {"__bool__", "__float__", "__int__", "__array__"}
)


def _busy_cases() -> Iterator[Case]:
    for label, intervals, hint in (
        ("kernels with a gap", [(10, 12), (15, 19)], "The gap between kernels is not busy time."),
        ("overlapping kernels", [(0, 5), (3, 6)], "Time that two kernels share counts only once."),
        (
            "a kernel inside another",
            [(0, 9), (1, 2), (4, 6), (8, 11)],
            "A short kernel can end before a long one that started earlier.",
        ),
        ("kernels out of order", [(8, 10), (0, 5), (3, 6)], "The list need not be sorted."),
        ("no kernels", [], "With no kernels, the GPU is never busy."),
    ):
        covered = len({tick for start, end in intervals for tick in range(start, end)})
        yield Case(label, {"intervals": intervals}, returns=covered, hint=hint)


def _watched(function: Any, *args: Any) -> tuple[Any, list[str]]:
    """Call a function. Return its result and the name of each PyTorch operation that it used."""
    import torch

    names: list[str] = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            name = getattr(func, "__name__", "")
            if name in ("__getitem__", "__setitem__"):
                indices = args[1] if isinstance(args[1], tuple) else (args[1],)
                if any(getattr(index, "dtype", None) == torch.bool for index in indices):
                    name = "nonzero"
            names.append(name)
            return func(*args, **(kwargs or {}))

    with Watch():
        return function(*args), names


def _clip(clip: Any) -> str:
    import torch

    counts = []
    for rows, limit in ((5, 2.5), (40, 3.0)):
        values = randn(rows, 7)
        values[1] = 0
        lengths = np.linalg.norm(values.astype(float), axis=1, keepdims=True)
        x = torch.tensor(values)
        result, names = _watched(clip, x, limit)
        if not isinstance(result, torch.Tensor):
            raise Mistake("It should return a tensor.")
        if not np.array_equal(x.numpy(), values):
            raise Mistake("Your code changed its input `x`.", "Look for an operation such as `*=`.")
        try:
            gpubook.check(result, values * limit / np.maximum(lengths, limit), dtype="float32")
        except AssertionError as error:
            raise Mistake(
                f"With {rows} rows the result is wrong. {str(error).splitlines()[0]}",
                "Each row has its own length. Short rows, and a row of zeros, stay as they are.",
            ) from None
        if waits := [name for name in names if name in _WAITS]:
            causes = {"__bool__": "an `if` on a tensor", "nonzero": "picking elements by a mask"}
            raise Mistake(
                "The values are right, but on a GPU it would synchronise.",
                f"The CPU has to wait for {causes.get(waits[0], f'`{waits[0]}`')}.",
            )
        counts.append(len(names))
    if counts[1] > counts[0]:
        raise Mistake(
            f"It never waits, but takes {counts[0]} operations for 5 rows and {counts[1]} for 40.",
            "Each is a launch. Work on all the rows at once.",
        )
    return f"Right, with no waits, and {counts[0]} operations for 5 rows or for 40."


def _clip_race() -> Race:
    import torch

    x = torch.randn(8192, 4096, device="cuda")
    peers = {"PyTorch's own `renorm`": lambda: x.renorm(2, 0, 64.0)}
    return Race("8,192 rows of 4,096", lambda clip: clip(x, 64.0), peers)


EXERCISES = {
    "worth": Prediction(
        (10 / 8.5, 2.0),
        within=0.03,
        hint="The step has three parts, and each change shortens only one of them.",
        mistakes={
            (1.6, 2.0): "The kernels get 1.6 times as fast, but the step includes the idle time.",
            (8.5, 5.0): "Those are the new times. How many times faster is each than 10 ms?",
        },
    ),
    "busy": Function(_busy_cases),
    "clip": Custom(_clip, needs=("torch",), starter="72b9fdfe", race=_clip_race),
}

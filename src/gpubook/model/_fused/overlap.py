"""Programmatic dependent launch (PDL): a kernel starts while the one before it is still ending.

Between two ordinary kernels the memory bus falls idle: the first drains, and the second has yet to
ask for anything. But weights depend on no earlier kernel. So each of ours lets its successor start
at once, asks for its own weights, and only then waits for its input.

Before `wait_for_inputs`, a kernel may write nothing, and may read only what was final when the
step began. Every kernel must wait, as that is what keeps it behind all the earlier ones.
"""

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from gpubook.kernels.card import card_of
from gpubook.kernels.inputs import INTERPRETED
from gpubook.machine.architectures import Feature


@triton.jit
def let_next_start(PDL: tl.constexpr) -> None:
    """Once every program has passed this, the next kernel may take any SM that has room."""
    if PDL:
        gdc_launch_dependents()


@triton.jit
def wait_for_inputs(PDL: tl.constexpr) -> None:
    """Return when the kernel before this one has ended, and all that it wrote can be read."""
    if PDL:
        gdc_wait()


def overlapped(pdl: bool, beside: torch.Tensor) -> dict[str, bool]:
    """The launch options that switch PDL on, if it is wanted and the card has it."""
    pdl = pdl and not INTERPRETED and card_of(beside).has(Feature.PDL)
    return {"PDL": pdl, "launch_pdl": pdl}

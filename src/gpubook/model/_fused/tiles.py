"""How the fused kernels cut a matrix into programs."""

from typing import NamedTuple

import torch
import triton

from gpubook.kernels.inputs import INTERPRETED


class Tiles(NamedTuple):
    rows: int  # of one program; even, since two of the kernels work on pairs of rows
    step: int  # columns that it takes at a time
    warps: int


def tiles_for(rows: int, cols: int, dtype: torch.dtype) -> Tiles:
    """Whole rows where registers allow: all that a program fetches before it waits is overlap.

    The sizes come from a sweep of whole steps on an H100. Tiles live in registers, of which every
    card gives a thread as many, and not in shared memory. So they fit any card.
    """
    whole = max(32, triton.next_power_of_2(cols))
    if INTERPRETED:  # it runs one program at a time, so they should be few
        step = min(whole, 8192)
        return Tiles(min(triton.next_power_of_2(rows), 2**19 // step), step, 1)
    if not dtype.is_floating_point:
        # INT4 is bound by arithmetic: more rows share the work on x, if enough programs remain.
        step = whole if whole <= 8192 else 4096
        return Tiles(8 if rows > 8192 else 4, step, max(1, step // 1024))
    if whole > 4096:  # long rows go faster in short steps, with the next one always on its way
        return Tiles(2, 2048, 4)
    return Tiles(4, whole, max(2, whole * dtype.itemsize // 2048))  # up to 256 bytes a thread

"""`gated_delta_rule`: checks its arguments, and launches its kernels."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from gpubook.autocast import autocast
from gpubook.operators import operator

from ..inputs import check_scale
from ..launching import Launch, cdiv, per_layout
from .checks import check_inputs
from .plain_rows import has_plain_rows, padded, with_plain_rows
from .scan import scan_kernel
from .solve import solve_kernel
from .step import step_kernel
from .tiles import Tiles, choose_tiles

Results = tuple[Tensor, Tensor]


def gated_delta_rule(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, *,
    scale: float | None = None, initial_state: Tensor | None = None,
) -> Results:  # fmt: skip
    """Linear attention by the gated delta rule. Returns the output and the last state.

    Each head has a state S of (key dim, value dim), and at each token does

        S = exp(g) · S;    S += beta · outer(k, v − k @ S);    output = scale · q @ S

    q, k and v are (batch, heads, length, dim), and v may have a multiple of their heads and another
    dim. g and beta are (batch, v's heads, length). Keys should have length 1, since the rule itself
    diverges where beta · |k|² passes 2. `scale` is 1 / sqrt(key dim) unless given. The last state
    is float32, and continues the sequence as `initial_state`. There is no backward pass.
    """
    if scale is not None:
        check_scale(scale)
        scale = float(scale)
    q, k, v = autocast(q, k, v)
    return _operator(q, k, v, g, beta, scale, initial_state)


def _run(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor,
    scale: float | None, initial_state: Tensor | None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    return _checked(q, k, v, g, beta, scale, initial_state)(q, k, v, g, beta, initial_state)


@per_layout
def _checked(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor,
    scale: float | None, first: Tensor | None,
) -> Callable[..., Results]:  # fmt: skip
    check_inputs(q, k, v, g, beta, first)
    scale = q.shape[3] ** -0.5 if scale is None else scale
    plain_state = first is None or (has_plain_rows(first) and first.dtype == torch.float32)
    if q.shape[2] > 1 and v.numel() and not (plain_state and all(map(has_plain_rows, (q, k, v)))):
        return partial(_on_copies, scale)
    tiles = choose_tiles(q, v)
    launch = (_one_token if tiles.chunk == 1 else _by_chunks)(q, k, v, g, beta, first, scale, tiles)

    def run(q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, first: Tensor) -> Results:
        out, last = _new_results(q, k, v)
        if last.numel():
            with torch.cuda.device_of(q):
                launch(q, k, v, g, beta, first, out, last)
        return out, last

    return run


def _on_copies(
    scale: float, q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, first: Tensor | None
) -> Results:
    """The zeros that pad a key or a value change nothing, and are cut from the results."""
    (length, dim), v_dim = q.shape[2:], v.shape[3]
    q, k, v = (with_plain_rows(x, length, x.dtype) for x in (q, k, v))
    first = None if first is None else with_plain_rows(first, padded(dim), torch.float32)
    out, last = _run(q, k, v, g, beta, scale, first)
    return out[..., :v_dim].contiguous(), last[..., :dim, :v_dim].contiguous()


def _one_token(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, first: Tensor | None,
    scale: float, tiles: Tiles,
) -> Callable[..., None]:  # fmt: skip
    """A function of tensors that are laid out as these are, and of the two results to fill."""
    batch, heads, _, v_dim = v.shape
    return Launch(
        step_kernel, (batch * heads * cdiv(v_dim, tiles.values),),
        scale, heads, _group(q, v), *(x[:, :, 0].stride() for x in (q, k, v, g, beta)),
        _strides(first),
        K_DIM=q.shape[3], V_DIM=v_dim, KEYS=tiles.keys, VALUES=tiles.values,
    )  # fmt: skip


def _by_chunks(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, first: Tensor | None,
    scale: float, tiles: Tiles,
) -> Callable[..., None]:  # fmt: skip
    """As `_one_token`."""
    (batch, heads, length, v_dim), chunk, keys = v.shape, tiles.chunk, tiles.keys
    chunks = cdiv(length, chunk)
    sizes, rows = (heads, _group(q, v), length, chunks), batch * heads * chunks * chunk
    shared = {"K_DIM": q.shape[3], "CHUNK": chunk, "KEYS": keys}
    solve = Launch(
        solve_kernel, (batch * heads * chunks,), *sizes, *map(_strides, (q, k, g, beta)), **shared
    )
    scan = Launch(
        scan_kernel, (batch * heads * cdiv(v_dim, tiles.values),),
        scale, *sizes, *map(_strides, (q, k, v, first)),
        **shared, V_DIM=v_dim, VALUES=tiles.values, STAGES=tiles.stages,
    )  # fmt: skip

    def launch(
        q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, first: Tensor, *results: Tensor
    ) -> None:
        kept = q.new_empty(rows, dtype=torch.float32)
        solved = q.new_empty(rows, chunk), q.new_empty(rows, keys), kept
        solve(q, k, g, beta, *solved)
        scan(q, k, v, first, *solved, *results)

    return launch


def _group(q: Tensor, v: Tensor) -> int:
    """How many of v's heads share a head of q and k."""
    return v.shape[1] // max(q.shape[1], 1)


def _strides(tensor: Tensor | None) -> tuple[int, ...]:
    return (0, 0, 0, 0) if tensor is None else tensor.stride()


def _new_results(q: Tensor, k: Tensor, v: Tensor, *others: object) -> Results:
    state = (*v.shape[:2], q.shape[3], v.shape[3])
    return v.new_empty(v.shape), v.new_empty(state, dtype=torch.float32)


_operator = operator("gated_delta_rule", _run, _new_results)

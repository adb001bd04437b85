"""Traces the memory that a Triton kernel touches, for a page to teach with."""

from typing import TYPE_CHECKING, Any

from gpubook.learn._source import python_function

if TYPE_CHECKING:
    from gpubook.learn._traced import Trace


def is_triton_kernel(thing: Any) -> bool:
    return type(thing).__module__.startswith("triton.") and python_function(thing) is not None


def trace(kernel: Any, grid: Any, /, *args: Any, by: str = "program", **constants: Any) -> "Trace":
    """Run `kernel[grid](*args, **constants)` in Triton's interpreter and record what it touches.

    The result draws itself, with each element coloured `by` the "program" that touched it or by
    the "count" of times that it was touched. It also has totals: `loads`, `stores` and `sectors`.
    The tensors may be on any device and are written as usual, except that an access outside a
    tensor is drawn and not carried out.
    """
    if not is_triton_kernel(kernel):
        raise TypeError(
            f"trace takes a @triton.jit kernel, not {type(kernel).__name__}. "
            "Pass the kernel, its grid and its arguments separately: trace(kernel, (4,), x, out)."
        )
    if not (callable(grid) or isinstance(grid, tuple | list)):
        raise TypeError("trace's second argument is the grid, a tuple such as (4,).")
    if by not in ("program", "count"):
        raise ValueError(f'by is "program" or "count", not {by!r}.')
    from gpubook.learn._interpreter import intercepted

    with intercepted() as recorded:
        kernel[grid](*args, **constants)
    recorded._by = by
    return recorded

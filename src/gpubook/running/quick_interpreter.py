"""Spare Triton's interpreter a search that takes a third of its time, and changes no result.

At each call of a function inside a kernel, `tl.sum` included, it lists all of `triton.language`
to find the operations that it must replace. They are the same every time.
"""

from functools import cache
from typing import Any


@cache
def remember_operations() -> None:
    """Call this before any kernel has been interpreted."""
    import triton.language as tl
    from triton.runtime import interpreter

    @cache
    def names(holder: Any) -> list[str]:
        return [name for name in dir(holder) if tl.core.is_builtin(getattr(holder, name, None))]

    def replace(holder: Any, builder: Any, scope: Any) -> None:
        for name in names(holder):
            if tl.core.is_builtin(member := getattr(holder, name)):  # or it is replaced already
                interpreter._patch_attr(holder, name, member, builder, scope)

    interpreter._patch_builtin = replace

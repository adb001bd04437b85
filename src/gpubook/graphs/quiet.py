"""Keep CuTe DSL from warning a reader about the frontend's kernels, which are not theirs."""

import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from gpubook.machine import versions


@cache
def hide_compiler_warnings() -> None:
    """Warnings about the caller's own code are still shown."""
    # Naming 4.9's default stops its notices that a later release will change it.
    if versions().get("cute-dsl", "").startswith("4.9."):
        os.environ.setdefault("CUTE_DSL_COMPILER_OPT", "divmod-semantics=legacy")

    # A filter would not last: the compiler puts its own in front when it is imported.
    show = warnings.showwarning

    def show_others(message: Any, category: Any, filename: str, *rest: Any, **named: Any) -> None:
        if not (category.__module__.startswith("cutlass.") and "cudnn" in Path(filename).parts):
            show(message, category, filename, *rest, **named)

    warnings.showwarning = show_others

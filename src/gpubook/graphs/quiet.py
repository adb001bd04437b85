"""Keep the frontend's compiler from warning a reader about source that is not theirs."""

import warnings


def hide_compiler_warnings() -> None:
    """CuTe DSL warns about the frontend's own kernels. Warnings about the caller's code stay."""
    warnings.filterwarnings("ignore", module=r"(cudnn|cutlass)\.")

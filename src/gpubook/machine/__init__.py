"""What this computer can run. Importing this package needs only the standard library."""

from gpubook.machine._hardware import Gpu, describe, gpus
from gpubook.machine._host import install_missing
from gpubook.machine._interpreter import (
    interpreting,
    mend_interpreter,
    prepare_triton,
    use_interpreter,
)
from gpubook.machine._versions import is_older, require_recent, versions
from gpubook.machine.needs import missing

__all__ = [
    "Gpu",
    "describe",
    "gpus",
    "install_missing",
    "interpreting",
    "is_older",
    "mend_interpreter",
    "missing",
    "prepare_triton",
    "require_recent",
    "use_interpreter",
    "versions",
]

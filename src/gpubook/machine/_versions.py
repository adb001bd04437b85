"""Read the versions of the libraries that pages use, and refuse those that are too old."""

import re
from contextlib import suppress
from functools import cache
from importlib import metadata

_DISTRIBUTIONS = {
    "numpy": ("numpy",),
    "cupy": ("cupy-cuda13x", "cupy-cuda12x", "cupy"),
    "torch": ("torch",),
    "triton": ("triton",),
    "cudnn": ("nvidia-cudnn-cu13", "nvidia-cudnn-cu12"),
    "cudnn-frontend": ("nvidia-cudnn-frontend",),
    "cute-dsl": ("nvidia-cutlass-dsl",),  # with it, the frontend runs kernels of its own
}

# The oldest releases that work. A test holds them to pyproject.toml.
LEAST = {
    "numpy": "2.0",
    "matplotlib": "3.9",
    "ml_dtypes": "0.5",
    "torch": "2.10",
    "triton": "3.6",
    "cupy-cuda12x": "14",
    "cupy-cuda13x": "14",
    "nvidia-cudnn-frontend": "1.23",
    "safetensors": "0.5",
    "tokenizers": "0.21",
    "huggingface_hub": "1.0",
    "transformers": "5.0",
    "pillow": "10",
}


def versions() -> dict[str, str]:
    """Return the version of each of the book's libraries that is installed. None is imported."""
    found: dict[str, str] = {}
    for library, names in _DISTRIBUTIONS.items():
        for name in names:
            with suppress(metadata.PackageNotFoundError):
                found.setdefault(library, metadata.version(name))
    return found


@cache
def is_older(distribution: str, least: str) -> bool:
    """Say whether a distribution is installed in a release before `least`."""
    try:
        return release(metadata.version(distribution)) < release(least)
    except metadata.PackageNotFoundError:
        return False


def release(version: str) -> tuple[int, ...]:
    """The first three numbers of a version, so that a vendor's 2.11.0a0+git counts as 2.11.0."""
    numbers = re.findall(r"\d+", re.split(r"[^\d.]", version)[0])
    return (*map(int, numbers), 0, 0, 0)[:3]


def _too_old(*names: str) -> list[str]:
    """Return those of the distributions, by default all of `LEAST`, that are older than it says."""
    return [name for name in names or LEAST if is_older(name, LEAST[name])]


def _upgrade_advice(old: list[str]) -> str:
    """Say in one message what is too old, and give one command that mends all that is."""
    found = ", ".join(f"{name} {metadata.version(name)} (it needs {LEAST[name]})" for name in old)
    wanted = " ".join(f'"{name}>={LEAST[name]}"' for name in _too_old())
    return (
        f"Too old for this book: {found}. Run `pip install {wanted}` (in a notebook, "
        "`%pip install …`), and restart Python."
    )


def require_recent(*names: str) -> None:
    """Raise `ImportError` if one of these is too old. By default, any of `LEAST`."""
    if old := _too_old(*names):
        raise ImportError(_upgrade_advice(old))

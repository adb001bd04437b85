"""Replaces a file or a folder all at once, so that no failure leaves half of one."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from gpubook.files import replace_whole
from gpubook.publish.messages import BookError


def replace_file(path: Path, content: bytes) -> None:
    try:
        replace_whole(path, content)
    except OSError as error:
        raise BookError(f"Could not write {path}: {error.strerror}. It is unchanged.") from error


def put_file(path: Path, content: bytes) -> None:
    """The same, making the file's folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, content)


def replace_folder(path: Path, new: Path) -> None:
    previous = path.with_name(f"{path.name}.previous")
    try:
        if path.exists():
            shutil.rmtree(previous, ignore_errors=True)
            os.rename(path, previous)
        os.rename(new, path)
    finally:
        if previous.exists() and not path.exists():
            os.rename(previous, path)
    shutil.rmtree(previous, ignore_errors=True)


@contextmanager
def scratch_folder(parent: Path, kind: str) -> Iterator[str]:
    """A temporary folder in `parent`. Those that killed commands left there are removed first."""
    parent.mkdir(exist_ok=True)
    for old in (folder for name in ("site", "kernel") for folder in parent.glob(f".{name}-*")):
        owner = re.fullmatch(r"\.\w+-(\d+)-.*", old.name)
        if not (owner and psutil.pid_exists(int(owner[1]))):
            shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=f".{kind}-{os.getpid()}-") as folder:
        yield folder

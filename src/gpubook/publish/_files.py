"""Replaces a file or a folder all at once, so that no failure leaves half of one."""

import os
import shutil
from pathlib import Path

from gpubook.files import replace_whole
from gpubook.publish.messages import BookError


def replace_file(path: Path, content: bytes) -> None:
    try:
        replace_whole(path, content)
    except OSError as error:
        raise BookError(f"Could not write {path}: {error.strerror}. It is unchanged.") from error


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

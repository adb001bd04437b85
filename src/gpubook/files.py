"""Replaces a file all at once, so that an interruption leaves either the old one or the new."""

import os
import shutil
from pathlib import Path


def replace_whole(path: Path, content: bytes) -> None:
    """Write `content` to `path`, through a link if it is one, and keep its permissions."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # a full disk may show only now
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        if draft.exists():
            draft.unlink()

"""`gpubook init`: writes out the book that came with the package, and never replaces a file."""

import os
import shlex
from pathlib import Path

from gpubook.publish._files import put_file
from gpubook.publish._shipped import shipped_files
from gpubook.publish.messages import BookError, count, say
from gpubook.publish.workspace._originals import file_digest, read_manifest, write_manifest
from gpubook.recorded import book_folder


def init(folder: Path) -> None:
    source = _source()
    folder = folder.expanduser()
    files = shipped_files(source)
    for parent in sorted({parent for file in files for parent in (folder / file).parents}):
        if os.path.lexists(parent) and not parent.is_dir():
            raise BookError(f"{parent} is not a folder. Move it away, or choose another place.")

    written, kept, manifest = 0, [], read_manifest(folder)
    for file in files:
        target, content = folder / file, (source / file).read_bytes()
        if not os.path.lexists(target):
            put_file(target, content)
            manifest[file.as_posix()] = file_digest(content)
            written += 1
        elif not target.is_file() or target.read_bytes() != content:
            kept.append(file)
    write_manifest(folder, manifest)
    say(f"Wrote {count(written, 'file')} to {folder}.")
    if kept:
        say("These differ from the book's, and are kept. For a new copy, move yours away first.")
        say("\n".join(f"  {file.as_posix()}" for file in kept))
    say(f"Next: cd {shlex.quote(str(folder))}, then `gpubook lab` or `gpubook build`.")


def _source() -> Path:
    if (folder := book_folder()) is None:
        raise BookError("This gpubook came without the book. Install it from the whole repository.")
    return folder

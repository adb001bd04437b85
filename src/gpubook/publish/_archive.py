"""The single file, gzipped JSON, that carries recordings home from a remote host."""

import gzip
import json
import zlib
from pathlib import Path

from gpubook.publish._files import replace_file
from gpubook.publish._recording import Recording, recording_from_json, recording_to_json
from gpubook.publish.messages import BookError, check_format

FORMAT = 1


def write_archive(path: Path, recordings: dict[str, Recording]) -> None:
    pages = {page: recording_to_json(recording) for page, recording in recordings.items()}
    content = json.dumps({"format": FORMAT, "recordings": pages}).encode()
    replace_file(path, gzip.compress(content, compresslevel=3, mtime=0))


def read_archive(path: Path) -> dict[str, Recording]:
    if not path.is_file():
        raise BookError(f"There is no archive at {path}. `gpubook record --archive` makes one.")
    try:
        data = json.loads(gzip.decompress(path.read_bytes()))
        check_format(data["format"], FORMAT, f"The archive {path}")
        return {page: recording_from_json(one, page) for page, one in data["recordings"].items()}
    except (
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
    ) as error:
        raise BookError(
            f"{path} is not a whole archive from `gpubook record --archive`. "
            "Copy it again, or name another file."
        ) from error

"""The stamp in a recorded notebook's metadata, and what it says about the page today."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from nbformat import NotebookNode

from gpubook.publish._fingerprint import code_hash, has_changed
from gpubook.publish._notebook import result_cells
from gpubook.publish.messages import BookError, check_format
from gpubook.recorded import output_hash

FORMAT = 2  # 1 hashed the text of the code, comments included, and of fewer files


@dataclass(frozen=True)
class Stamp:
    code: str
    sources: dict[str, str]
    outputs: str
    device: str
    gpu: bool
    versions: dict[str, str]
    date: str
    format: int = FORMAT


@dataclass(frozen=True)
class Standing:
    state: Literal["fresh", "stale", "unrecorded"]
    reason: str = ""
    origin: Stamp | None = None  # set only if the page's outputs are the ones that were stamped
    foreign: bool = False  # the page has outputs that no stamp vouches for


def stamp_to_json(stamp: Stamp) -> dict[str, Any]:
    return asdict(stamp)


def stamp_from_json(data: Any, page: str) -> Stamp:
    what = f"The stamp of {page} (`gpubook` in the notebook's metadata)"
    check_format(data.get("format") if isinstance(data, dict) else None, FORMAT, what)
    kinds = {"sources": dict, "versions": dict, "gpu": bool, "format": int}
    for field in fields(Stamp):
        if not isinstance(data.get(field.name), kinds.get(field.name, str)):
            raise BookError(f"{what} has no valid `{field.name}`. Delete it and record again.")
    return Stamp(**{field.name: data[field.name] for field in fields(Stamp)})


def read_stamp(notebook: NotebookNode, page: str) -> Stamp | None:
    data = notebook.metadata.get("gpubook")
    return None if data is None else stamp_from_json(data, page)


def changes_since(stamp: Stamp, notebook: NotebookNode) -> str:
    """What has changed in the fingerprint since the stamp was made; empty if nothing has."""
    changed = [
        f"gpubook/{name}"
        for name, then in stamp.sources.items()
        if has_changed(name, str(then), stamp.format)
    ]
    if stamp.code != code_hash(notebook, stamp.format):
        changed.insert(0, "its code cells")
    return f"{', '.join(changed)} changed" if changed else ""


def standing(notebook: NotebookNode, page: str) -> Standing:
    stamp = read_stamp(notebook, page)
    origin = stamp if stamp and stamp.outputs == output_hash(notebook) else None
    foreign = origin is None and any(cell.outputs for cell in result_cells(notebook))
    if stamp and (changes := changes_since(stamp, notebook)):
        return Standing("stale", changes, origin, foreign)
    if origin:
        return Standing("fresh", origin=origin)
    reason = "its outputs are from an unknown machine" if foreign else "it has no outputs"
    return Standing("unrecorded", reason, foreign=foreign)

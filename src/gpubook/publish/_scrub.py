"""Takes the traces of one machine out of outputs: paths, its name, warnings and progress bars."""

import os
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from gpubook.publish._notebook import code_cells
from gpubook.recorded import own_outputs, tags

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_DATA_URI = re.compile(r"(data:[\w/+.-]+;base64,[A-Za-z0-9+/=]+)")
_PATH_START = r"(?:file://|(?<![\w./<~…)\]])|(?<=\s-[IL]))"
_PATH = re.compile(_PATH_START + r"(/[\w.@+-]+)(?:/[\w.@+-]+)+")
_SAME_EVERYWHERE = ("/dev", "/proc", "/sys")
_WIDGET = "application/vnd.jupyter.widget-view+json"


def strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def scrub(notebook: NotebookNode, root: Path) -> None:
    clean = _cleaner(root, "\n".join(cell.source for cell in notebook.cells))
    for cell in code_cells(notebook):
        if "picture" not in tags(cell):
            cell.outputs = nbformat.from_dict(_map_text(_without_noise(own_outputs(cell)), clean))


def _without_noise(outputs: list[NotebookNode]) -> list[NotebookNode]:
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.get("name") == "stderr" or _WIDGET in output.get("data", {}):
            continue
        if kept and output.output_type == kept[-1].output_type == "stream":
            kept[-1].text += output.text  # where a stream is cut depends on timing
        else:
            kept.append(output)
    for output in kept:
        if output.output_type == "stream":
            lines = re.findall(r"[^\n]*\n?", output.text.replace("\r\n", "\n"))
            # A line that rewrites itself is a progress bar.
            output.text = "".join(line for line in lines if not re.search(r"[\r\x08]", line))
    return [output for output in kept if output.get("text") != ""]


def _map_text(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        pieces = _DATA_URI.split(value)
        return "".join(piece if n % 2 else clean(piece) for n, piece in enumerate(pieces))
    if isinstance(value, list):
        return [_map_text(item, clean) for item in value]
    if isinstance(value, dict):
        return {k: v if _is_opaque(k) else _map_text(v, clean) for k, v in value.items()}
    return value


def _is_opaque(key: str) -> bool:
    binary = key.startswith(("image/", "application/pdf")) and key != "image/svg+xml"
    return binary or key in ("output_type", "name")


def _cleaner(root: Path, page_text: str) -> Callable[[str], str]:
    rules = []
    for folder, inside, itself in ((root, "", "."), (Path.home(), "~/", "~")):
        if folder.name:
            start = _PATH_START + re.escape(str(folder))
            rules += [(start + r"[/\\]", inside), (start + r"(?![\w-])", itself)]
    host = socket.gethostname()
    for name in dict.fromkeys((host, host.partition(".")[0])):
        word = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
        # On a host called "triton", that word in an output is the page's own.
        if name and not re.search(word, page_text, re.IGNORECASE):
            rules.append((word, "host"))

    def clean(text: str) -> str:
        text = strip_escapes(text)
        for pattern, replacement in rules:
            text = re.sub(pattern, replacement, text)
        return _PATH.sub(_shorten, text)

    return clean


def _shorten(path: re.Match[str]) -> str:
    real = path[1] not in _SAME_EVERYWHERE and os.path.isdir(path[1])
    return "…/" + path[0].rpartition("/")[2] if real else path[0]

"""The line under a notebook's title that says where its outputs come from."""

from html import escape

from docutils import nodes
from nbformat import NotebookNode
from sphinx.application import Sphinx

from gpubook.publish import _fingerprint
from gpubook.publish._notebook import result_cells
from gpubook.publish._stamp import Standing, standing
from gpubook.publish.messages import count
from gpubook.recorded import is_skipped

_NAMES = {
    "numpy": "NumPy",
    "cupy": "CuPy",
    "torch": "PyTorch",
    "triton": "Triton",
    "cudnn": "cuDNN",
    "cudnn-frontend": "cuDNN frontend",
    "cute-dsl": "CuTe DSL",
}


def prepare(app: Sphinx, notebook: NotebookNode, page: str) -> None:
    if not result_cells(notebook):
        return  # prose and pictures are the same on every machine
    now = standing(notebook, page)
    for name in now.origin.sources if now.origin else ():
        app.env.note_dependency(str(_fingerprint.PACKAGE / name))  # for incremental builds
    skipped = sum(map(is_skipped, result_cells(notebook)))
    lacking = notebook.metadata.get("gpubook_not_run", "")
    app.env.temp_data["gpubook_banner"] = _html(now, skipped, lacking)


def insert(app: Sphinx, doctree: nodes.document) -> None:
    if html := app.env.temp_data.get("gpubook_banner"):
        banner = nodes.raw("", html, format="html")
        if title := doctree.next_node(nodes.title):
            title.parent.insert(title.parent.index(title) + 1, banner)
        else:
            doctree.insert(0, banner)


def _html(now: Standing, skipped: int, lacking: str) -> str:
    parts = []
    if lacking:
        parts.append(f"This page needs {escape(lacking)}, so the book's recording is shown.")
    if now.state == "stale":
        parts.append("<strong>The code has changed since this page was recorded.</strong>")
    if stamp := now.origin:
        no_gpu = "" if stamp.gpu else ", without a GPU"
        parts.append(f"Outputs from <b>{escape(stamp.device)}</b>{no_gpu}, {escape(stamp.date)}.")
        if skipped:
            parts.append(f"That machine skipped {count(skipped, 'cell')}.")
        names = [
            name for name in dict.fromkeys([*_NAMES, *stamp.versions]) if name in stamp.versions
        ]
        versions = " · ".join(f"{_NAMES.get(name, name)} {stamp.versions[name]}" for name in names)
        parts.append(f'<span class="gpubook-versions">{escape(versions)}</span>')
    elif now.foreign:
        parts.append("These outputs were run by a reader or edited, on an unknown machine.")
    else:
        parts.append("This page is not recorded. Run its notebook to see the outputs.")
    return f'<p class="gpubook-banner {now.state}">{" ".join(parts)}</p>'

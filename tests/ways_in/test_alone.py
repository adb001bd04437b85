"""A notebook on its own, on a host like Colab: an old Jupyter, a PyTorch, and no gpubook."""

import json
import re
import shutil
from importlib import metadata
from urllib.parse import unquote

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = [pytest.mark.slow, pytest.mark.needs("download", "torch", "triton")]

LAB = "notebooks/part1/04_first_triton_kernel.ipynb"
HOST = ["pip==24.1.2", "ipykernel==6.17.1", "ipython==7.34.0", "matplotlib==3.10.0"]
FOR_TORCH = ["filelock", "fsspec", "jinja2", "networkx", "sympy", "typing-extensions"]
VERSIONS = """
import importlib.metadata, json
print(json.dumps({d.name: d.version for d in importlib.metadata.distributions()}))
"""


def lend_torch(computer, programs):
    """Show this environment's PyTorch and Triton to the host, which saves gigabytes.

    They lie outside its venv, where pip can shadow a package but cannot remove one.
    """
    lent = computer.home / "lent"
    lent.mkdir()
    for distribution in metadata.distributions():
        if re.match(r"torch|triton|cuda|nvidia(?!.cudnn.frontend|.cutlass)", distribution.name):
            for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                if not (lent / top).exists():
                    (lent / top).symlink_to(distribution.locate_file(top))
    (next(programs.parent.glob("lib/*/site-packages")) / "lent.pth").write_text(
        f"{lent}\n", "utf-8"
    )


def test_the_first_cell_installs_the_book_and_leaves_the_hosts_packages(computer, monkeypatch):
    repository = computer.repository()
    computer.run(*computer.use_checkout(), "links", "--repo", repository, cwd=repository)
    del computer.variables["PYTHONPATH"]
    computer.commit(repository)
    programs = computer.venv(*HOST, *FOR_TORCH, pinned=False)
    lend_torch(computer, programs)
    before = json.loads(computer.run(programs / "python", "-c", VERSIONS))
    assert "torch" in before and not {"gpubook", "tabulate"} & set(before)

    computer.run(programs / "python", "-m", "ipykernel", "install", "--sys-prefix", "--name=host")
    monkeypatch.setenv("JUPYTER_PATH", str(programs.parent / "share/jupyter"))
    notebook = nbformat.read(shutil.copy(repository / LAB, computer.home), 4)
    client = NotebookClient(notebook, kernel_name="host", timeout=900, startup_timeout=240)
    client.execute(cwd=str(computer.home), env=computer.variables)

    after = json.loads(computer.run(programs / "python", "-c", VERSIONS))
    assert {name: after[name] for name in before} == before
    assert {"gpubook", "tabulate", "transformers"} <= set(after) and "jupyter-book" not in after
    origin = next(programs.parent.glob("lib/*/site-packages/gpubook-*/direct_url.json"))
    assert unquote(json.loads(origin.read_text())["url"]) == f"file://{repository}"
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        shown = "".join(out.get("data", {}).get("text/html", "") for out in cell.get("outputs", []))
        assert "picture" not in tags or "<img" in shown, cell.source
        assert "solution" not in tags or "gpubook-solution-check" in shown, cell.source

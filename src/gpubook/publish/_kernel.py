"""Starts a Jupyter kernel on this interpreter, with its files kept inside the book."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode

from gpubook.publish import _fingerprint
from gpubook.publish._files import scratch_folder
from gpubook.publish.book import Book
from gpubook.publish.messages import BookError

LAUNCH = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]

# Each of these defaults to a folder outside the book. One that the user has set is respected.
_CACHES = {
    "MPLCONFIGDIR": "matplotlib",
    "TRITON_CACHE_DIR": "triton",
    "CUPY_CACHE_DIR": "cupy",
    "CUDA_CACHE_PATH": "cuda",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "CUDNN_FRONTEND_COMPILED_CACHE": "cudnn",
    "CUTE_DSL_CACHE_DIR": "cute",
}


class _ThisInterpreter(KernelSpecManager):
    """Answers every kernel name with the running Python, whatever kernels are installed."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        options = ["--log-level=ERROR", "--HistoryManager.enabled=False"]
        return KernelSpec(argv=LAUNCH + options, language="python")


@asynccontextmanager
async def start_kernel(
    book: Book, page: str, notebook: NotebookNode
) -> AsyncIterator[tuple[NotebookClient, Path]]:
    """A client for the notebook, and the file that gets the kernel process's own output."""
    with scratch_folder(book.build_folder, "kernel") as scratch:
        log = Path(scratch, "log")
        manager = AsyncKernelManager(
            kernel_spec_manager=_ThisInterpreter(data_dir=scratch, kernel_dirs=[]),
            connection_file=str(Path(scratch, "connection.json")),
        )
        client = NotebookClient(notebook, km=manager, timeout=None, record_timing=False)
        client.log.disabled = True  # failures are reported once, by the caller
        try:
            with log.open("wb") as file:
                await manager.start_kernel(
                    cwd=str((book.root / page).parent),
                    env=_environment(book, scratch),
                    stdout=file,
                    stderr=file,
                )
            client.kc = manager.client()
            client.kc.allow_stdin = False
            client.kc.start_channels()
            try:
                await client.kc.wait_for_ready(timeout=client.startup_timeout)
            except RuntimeError as error:
                detail = log.read_text(errors="replace")
                raise BookError(f"{page}: the kernel did not start: {error}\n{detail}") from error
            yield client, log
        finally:
            if client.kc is not None:
                client.kc.stop_channels()
            if manager.has_kernel:
                await manager.shutdown_kernel(now=True)


def kernel_environment(book: Book) -> dict[str, str]:
    """The variables with which a page runs, in a build and in JupyterLab alike."""
    caches = {name: str(book.build_folder / "caches" / leaf) for name, leaf in _CACHES.items()}

    # The kernel works in the page's folder, and must import the package that is fingerprinted.
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    imports = [os.path.abspath(entry) for entry in inherited if entry]
    home = _fingerprint.PACKAGE.parent
    if home.name not in ("site-packages", "dist-packages"):
        imports.insert(0, str(home))
    return {
        **caches,
        **os.environ,
        "PYTHONPATH": os.pathsep.join(imports),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
    }


def _environment(book: Book, scratch: str) -> dict[str, str]:
    environment = kernel_environment(book)
    environment.pop("MPLBACKEND", None)  # the kernel then picks the one that draws inline
    return environment | {
        "IPYTHONDIR": scratch,  # this also keeps the user's start-up files out of the run
        "JUPYTER_RUNTIME_DIR": scratch,
        "TQDM_DISABLE": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    }

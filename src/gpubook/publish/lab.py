"""`gpubook lab`: serves the reader's copy in JupyterLab, to this computer only, on this Python."""

import json
import os
import secrets
from importlib.util import find_spec

from gpubook.machine.symptoms import install
from gpubook.publish._contents import CONTENTS
from gpubook.publish._files import replace_file
from gpubook.publish._kernel import LAUNCH, kernel_environment
from gpubook.publish._notebook import KERNELSPEC
from gpubook.publish.book import Book
from gpubook.publish.messages import BookError, say
from gpubook.publish.workspace.update import update


def lab(book: Book, *, port: int | None = None, browser: bool = True, source: bool = False) -> None:
    if not find_spec("jupyterlab"):
        raise BookError(
            f"JupyterLab is not installed. Run {install()}, "
            "or install the wheel or git address again with that extra."
        )
    folder = book.root if source else update(book)
    os.environ.update(kernel_environment(book))
    _offer_this_python(book)

    from jupyterlab.labapp import LabApp

    # These outrank the reader's own Jupyter settings, which may have switched the token off.
    # The server runs in this process, so that the token is on no command line.
    token = secrets.token_hex(24)
    start = f"/lab/tree/{CONTENTS}" if (folder / CONTENTS).exists() else "/lab"
    options = [
        "--ServerApp.ip=127.0.0.1",
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={folder}",
        f"--ServerApp.open_browser={browser}",
        "--ServerApp.allow_root=True",  # containers and rented machines often have no other user
        "--MappingKernelManager.transport_encryption=auto",  # or each kernel warns that it has none
        "--ServerApp.log_level=ERROR",
        "--LabApp.log_level=ERROR",
        f"--LabApp.default_url={start}",
    ]
    if port is not None:
        options += [f"--ServerApp.port={port}", "--ServerApp.port_retries=0"]
    server = LabApp.initialize_server(argv=options)
    address = f"{server.connection_url.rstrip('/')}{start}?token={token}"
    # Said from the server's loop, by when it is listening.
    server.io_loop.add_callback(say, f"The book is at {address}\nPress Ctrl-C twice to stop.")
    server.start()


def _offer_this_python(book: Book) -> None:
    """Put a `python3` kernel ahead of any other of that name, since the pages ask for it."""
    folder = book.build_folder / "jupyter"
    spec = folder / "kernels" / KERNELSPEC["name"] / "kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    command = [*LAUNCH, "--ext=gpubook.running.catch_up"]
    metadata = {"supported_encryption": ["curve"]}
    replace_file(spec, json.dumps({**KERNELSPEC, "argv": command, "metadata": metadata}).encode())
    os.environ["JUPYTER_PATH"] = os.pathsep.join(
        filter(None, [str(folder), os.environ.get("JUPYTER_PATH")])
    )

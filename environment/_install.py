"""Make .venv hold the pinned packages of the set that suits this computer."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from _paths import PINS, ROOT, UV_HOME, VENV, VENV_PYTHON
from _uv import find_uv

from gpubook.machine.sets import SETS, choose

# Written before an install with no "inputs", and after it with them. So an install that was cut
# short, however that happened, is known as such the next time.
STATE = VENV / "gpubook.json"
FORMAT = 1


def ensure(pythons: tuple[str, ...]) -> str:
    """Install whatever is out of date, and return the name of the set."""
    UV_HOME.mkdir(exist_ok=True)
    with (UV_HOME / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another make to finish setting up .venv", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        state = _read_state()
        asked = os.environ.get("GPUBOOK_SET") or state.get("asked", "auto")
        name, reason = _pick(asked)
        wanted = {"format": FORMAT, "asked": asked, "set": name, "root": str(ROOT)}
        finished = wanted | {"inputs": _digest(name)}
        usable = _python_is_usable(pythons)
        if usable and state | {"asked": asked} == finished:
            if state != finished:
                _write_state(finished)
            return name
        print(f"Setting up .venv with the {name} set. {reason}", flush=True)
        uv = find_uv()
        if not usable:
            state = {}
            _create(uv)
        # Moving the checkout leaves its old path in every script, which only a reinstall mends.
        damaged = bool(state) and ("inputs" not in state or state.get("root") != str(ROOT))
        _write_state(wanted)
        _install(uv, name, damaged)
        _write_state(finished)
        return name


def _pick(asked: str) -> tuple[str, str]:
    if asked in SETS:
        return asked, "You chose it; `make setup GPUBOOK_SET=auto` lets the driver choose again."
    if asked != "auto":
        sys.exit(f"GPUBOOK_SET is {asked!r}. Choose from {', '.join(SETS)} and auto.")
    choice = choose()
    return choice.name, f"{choice.reason}\n{choice.cure}".strip()


def _python_is_usable(pythons: tuple[str, ...]) -> bool:
    """Say whether .venv's Python still runs, is supported and is the version asked for, if any."""
    command = [VENV_PYTHON, "-I", "-c", "import sys; print(*sys.version_info[:2], sep='.')"]
    if not (VENV / "pyvenv.cfg").exists():
        return False
    try:
        version = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    except OSError:
        return False
    if os.environ.get("PYTHON"):
        return version == "{}.{}".format(*sys.version_info)
    return version in pythons


def _create(uv: str) -> None:
    if VENV.exists() and not STATE.exists() and any(VENV.iterdir()):
        sys.exit(
            "There is a .venv that make did not create, with no Python that it can use. Move it "
            "away or delete it, and try again."
        )
    base = os.path.realpath(sys.executable)  # which is .venv's own, if that is activated
    # The state file comes first and stays: it is what marks the folder as ours.
    VENV.mkdir(exist_ok=True)
    _write_state({"format": FORMAT})
    for path in VENV.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path != STATE:
            path.unlink()
    _call(uv, "venv", "--quiet", "--allow-existing", "--python", base, VENV)


def _install(uv: str, name: str, damaged: bool) -> None:
    """Install over what is there, so that packages which the reader added are kept."""
    records = list(VENV.glob("lib/python*/site-packages/*.dist-info"))
    if damaged:
        for record in records:  # uv gives up on a package whose record it cannot read
            if not all(_has_content(record / part) for part in ("METADATA", "RECORD", "WHEEL")):
                shutil.rmtree(record)
        base = os.path.realpath(VENV_PYTHON)
        _call(uv, "venv", "--quiet", "--allow-existing", "--python", base, VENV)
    # CUDA 12 and 13 packages have different names but the same files, so the old go first.
    present = {_canonical(record.name.split("-")[0]) for record in records}
    foreign = present & (set().union(*map(_pinned, SETS)) - _pinned(name))
    if foreign:
        _call(uv, "pip", "uninstall", "--python", VENV_PYTHON, *sorted(foreign))
    packages = ["-r", f"environment/pins/{name}.txt", "-e", f".[{name},dev]"]
    packages += ["--overrides", "environment/pins/cudnn.txt"]  # cu12 asks for nothing in it
    _call(uv, "pip", "install", "--python", VENV_PYTHON, *packages, *["--reinstall"] * damaged)


def _call(*command: str | Path) -> None:
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(
            "Set-up failed (see above). The usual causes are the network and a full disk: it "
            "needs about 7 GB. Run the same command again to go on; downloads are kept."
        )


def _pins(name: str) -> str:
    files = [name] if name == "cu12" else [name, "cudnn"]
    return "".join((PINS / f"{file}.txt").read_text() for file in files)


def _pinned(name: str) -> set[str]:
    return set(re.findall(r"^([\w.-]+)==", _pins(name), re.M))


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _digest(name: str) -> str:
    inputs = _pins(name).encode() + (ROOT / "pyproject.toml").read_bytes()
    return hashlib.sha256(inputs).hexdigest()


def _read_state() -> dict:
    try:
        return json.loads(STATE.read_text())
    except FileNotFoundError:
        return {}
    except ValueError:
        return {"format": FORMAT}  # ours, and unfinished


def _write_state(state: dict) -> None:
    STATE.write_text(json.dumps(state, indent=2) + "\n")

"""Choose the set of packages (cu13, cu12 or cpu) that this computer's driver and GPU can use."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass

from gpubook.machine._hardware import LIMITS, Gpu, _installed

SETS = (*LIMITS, "cpu")

CLOUD = "open the notebooks on a cloud GPU, such as Colab's"
_UPDATE = "Install NVIDIA driver 580 or newer (on Ubuntu: `sudo ubuntu-drivers install`), reboot"


@dataclass(frozen=True)
class Choice:
    """A set, the reason for it and, where it is `cpu`, the way to get the GPU rungs."""

    name: str
    reason: str
    cure: str = ""


def choose() -> Choice:
    """Pick the newest set that works here. Hiding a GPU for one run does not change the answer."""
    if platform.system() == "Darwin":
        return Choice("cpu", "macOS has no CUDA.", f"For the GPU rungs, {CLOUD}.")
    if platform.system() != "Linux":
        cure = f"Work inside WSL2 (`wsl --install`), which shares the GPU, or {CLOUD}."
        return Choice("cpu", "Triton runs on Linux only.", cure)
    cards = [gpu for _, _, gpu in _installed(os.environ.get("PATH", ""))]
    return _for_card(max(cards, key=lambda gpu: gpu.capability)) if cards else _without_card()


def _for_card(gpu: Gpu) -> Choice:
    driver = int(gpu.driver.split(".")[0])
    major, minor = gpu.capability
    card = f"{gpu.name} (compute capability {major}.{minor}, driver {gpu.driver})"
    fits = {name: gpu.capability >= least for name, (_, least) in LIMITS.items()}
    if not fits["cu12"]:
        return Choice("cpu", f"PyTorch no longer supports the {card}.", f"Instead, {CLOUD}.")
    if fits["cu13"] and driver >= LIMITS["cu13"][0]:
        return Choice("cu13", f"The {card} runs CUDA 13.")
    if driver < LIMITS["cu12"][0]:
        return _old_driver(gpu.driver)
    if platform.machine() != "x86_64":
        reason = f"The {card} needs CUDA 12, whose PyTorch wheel is for x86-64 only."
        return Choice("cpu", reason, f"{_UPDATE}, and run `make setup`.")
    why = "needs driver 580" if fits["cu13"] else "dropped this card"
    return Choice("cu12", f"The {card} runs CUDA 12; CUDA 13 {why}.")


def _old_driver(version: str) -> Choice:
    reason = f"Driver {version} is too old: CUDA 12 needs {LIMITS['cu12'][0]}."
    return Choice("cpu", reason, f"{_UPDATE}, and run `make setup`.")


def _without_card() -> Choice:
    """Find out why no card was listed. An old driver, for one, cannot give its capability."""
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, errors="replace", timeout=30)
    except FileNotFoundError:
        cure = (
            "If this computer has an NVIDIA card, install its driver (in Docker: pass "
            f"`--gpus all`) and run `make setup`. If not, {CLOUD}."
        )
        return Choice("cpu", "There is no NVIDIA driver (no nvidia-smi).", cure)
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        said = (done.stdout + done.stderr).strip().split("\n")[0]
    version = re.fullmatch(r"(\d+)\.[\d.]+", said)
    if version and int(version[1]) < LIMITS["cu12"][0]:
        return _old_driver(said)
    if "version mismatch" in said:
        reason = f"The driver was updated while it was running (nvidia-smi: {said})."
        return Choice("cpu", reason, "Reboot, and run `make setup`.")
    cure = f"If this computer has an NVIDIA card: {_UPDATE}, and run `make setup`. If not, {CLOUD}."
    return Choice("cpu", f"The driver lists no GPU (nvidia-smi: {said or 'no answer'}).", cure)

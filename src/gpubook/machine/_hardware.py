"""Find this computer's GPUs by asking the driver's own tool, with no GPU library loaded."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gpubook.machine.architectures import Feature, features_of

# set: (oldest driver, least compute capability that its PyTorch wheel is compiled for)
LIMITS = {"cu13": (580, (7, 5)), "cu12": (525, (7, 0))}

_QUERY = "--query-gpu=index,uuid,compute_cap,memory.total,driver_version,name"


@dataclass(frozen=True)
class Gpu:
    """One NVIDIA GPU. `memory` is in bytes, and 0 where the driver does not tell."""

    name: str
    capability: tuple[int, int]
    memory: int
    driver: str

    def has(self, features: Feature) -> bool:
        return features in features_of(self.capability)


def gpus() -> list[Gpu]:
    """Return the GPUs that the book can use here. It runs on the first.

    A card or driver too old for every PyTorch that we support counts as no GPU, so that pages skip
    their GPU cells and do not crash in them. The doctor says why.
    """
    driver, capability = LIMITS["cu12"]
    return [
        gpu
        for gpu in _visible()
        if gpu.capability >= capability and int(gpu.driver.split(".")[0]) >= driver
    ]


def _visible() -> list[Gpu]:
    found = _installed(os.environ.get("PATH", ""))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return [gpu for _, _, gpu in found]
    chosen = []
    for entry in (part.strip() for part in visible.split(",")):
        matches = [
            gpu
            for index, uuid, gpu in found
            if entry == index
            or (entry.startswith("GPU-") and uuid.startswith(entry))
            or entry.startswith("MIG-")
        ]
        if not matches:  # CUDA, too, stops at the first entry that names no GPU
            break
        chosen.append(matches[0])
    return chosen


def describe() -> str:
    """Name the device that pages run on here."""
    if found := gpus():
        return found[0].name
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)$", info.read_text(), re.M) if info.exists() else None
    return f"CPU ({model[1] if model else platform.machine()})"


@cache
def _installed(path: str) -> tuple[tuple[str, str, Gpu], ...]:
    """Return (index, uuid, GPU) for each card that the nvidia-smi on `path` reports."""
    try:
        listing = subprocess.run(
            ["nvidia-smi", _QUERY, "--format=csv,noheader,nounits"],
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
            timeout=30,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ()
    rows = re.findall(r"^(\d+), (\S+), (\d+)\.(\d+), ([^,]+), ([^,]+), (.+)$", listing, re.M)
    return tuple(
        (index, uuid, Gpu(name.strip(), (int(major), int(minor)), _bytes(mebibytes), driver))
        for index, uuid, major, minor, mebibytes, driver, name in rows
    )


def _bytes(mebibytes: str) -> int:
    return int(mebibytes) * 2**20 if mebibytes.isdigit() else 0

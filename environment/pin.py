"""Write each set's pins from pyproject.toml. Pins that still fit are kept; arguments go to uv.

python3 environment/pin.py                          after editing the dependencies
python3 environment/pin.py --upgrade-package ruff   to move one pin
python3 environment/pin.py --upgrade                to move all but those in HELD
"""

import subprocess
import sys

from _paths import PINS, ROOT
from _uv import find_uv

# The versions that the recordings were made with, or that go with them. Change these only
# together with a new recording.
_COMMON = ["triton==3.6.0", "transformers==5.17.0"]
_CUDA_13 = ["torch==2.11.0", "nvidia-cudnn-frontend==1.35.1", "nvidia-cutlass-dsl==4.9.0"]
HELD = {
    "cu13": [*_COMMON, *_CUDA_13, "cupy-cuda13x==14.2.0"],
    "cu12": [*_COMMON, "torch==2.10.0", "cupy-cuda12x==14.2.0", "nvidia-cudnn-frontend==1.23.0"],
    "cpu": [*_COMMON, *_CUDA_13],
}


def main() -> None:
    uv = find_uv()
    for name, held in HELD.items():
        pins = PINS / f"{name}.txt"
        command = [uv, "pip", "compile", "pyproject.toml", "--extra", name, "--extra", "dev"]
        command += ["--universal", "--python-version", "3.11", "--constraints", "-", "--quiet"]
        command += ["--no-emit-package", "nvidia-cudnn-cu13"]  # pins/cudnn.txt holds that one
        command += ["--no-header", "--no-annotate", "--output-file", str(pins), *sys.argv[1:]]
        if subprocess.run(command, cwd=ROOT, input="\n".join(held), text=True).returncode:
            sys.exit(f"The {name} set does not resolve (see above); its pins are unchanged.")
        header = f"# The tested versions of the {name} set, written by environment/pin.py.\n"
        pins.write_text(header + pins.read_text())
        print(f"Wrote {pins.relative_to(ROOT)}")


if __name__ == "__main__":
    main()

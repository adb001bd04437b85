"""The Docker, conda and Binder files, and the installation page, agree with the checkout."""

import json
import re
import runpy
import tomllib
from pathlib import Path

import nbformat
import pytest
import yaml

from gpubook.machine.sets import SETS

ROOT = Path(__file__).parents[2]
PYTHONS = runpy.run_path(str(ROOT / "environment/run.py"))["SUPPORTED"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CELLS = nbformat.read(ROOT / "book/start/installation.ipynb", 4).cells
PAGE = "\n".join(cell.source for cell in CELLS)
RECIPES = ("environment/Dockerfile", "environment/conda.yml", ".binder/requirements.txt")


def read(name):
    return (ROOT / name).read_text()


def test_the_image_copies_all_that_the_install_reads_before_installing():
    before, _ = read("environment/Dockerfile").split("make setup")
    copied = {
        name for row in re.findall(r"^COPY \S+ (.+) \S+$", before, re.M) for name in row.split()
    }
    assert copied >= {"Makefile", "pyproject.toml", PROJECT["readme"], "environment", "src"}
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_the_image_names_a_gpu_set_since_a_build_sees_no_gpu():
    text = read("environment/Dockerfile")
    assert re.search(r"^ARG GPUBOOK_SET=(\w+)$", text, re.M)[1] in set(SETS) - {"cpu"}
    assert "make setup GPUBOOK_SET=$GPUBOOK_SET" in text


def test_the_container_is_not_root_keeps_its_token_and_is_published_on_loopback():
    text = read("environment/Dockerfile")
    assert re.findall(r"^USER (\w+)", text, re.M)[-1] != "root"
    assert not re.search("token|password", re.search(r"^CMD .*", text, re.M)[0])
    assert set(re.findall(r"docker run .*-p (\S+)", text + PAGE)) == {"127.0.0.1:8888:8888"}


def test_conda_gives_a_supported_python_and_no_second_cuda():
    conda = yaml.safe_load(read("environment/conda.yml"))
    packages = dict(entry.partition("=")[::2] for entry in conda["dependencies"])
    assert packages["python"] in PYTHONS
    assert [name for name in packages if re.search("cuda|cudnn|torch", name)] == []
    assert f"conda activate {conda['name']}\n" in PAGE


def test_binder_installs_the_pinned_cpu_set_on_a_supported_python():
    options = dict(re.findall(r"^(-\w) (.+)$", read(".binder/requirements.txt"), re.M))
    assert (ROOT / ".binder" / options["-c"]).samefile(ROOT / "environment/pins/cpu.txt")
    assert options["-e"] == ".[cpu]"
    assert read(".binder/runtime.txt").strip().removeprefix("python-") in PYTHONS
    assert not (ROOT / "binder").exists()  # repo2docker refuses to choose between the two


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_leaves_the_choice_of_mirror_to_the_reader(name):
    assert "://" not in read(name)


def test_the_page_names_files_that_exist_and_pins_that_fit_the_extra():
    files = set(re.findall(r"environment/[\w./]+\w", PAGE))
    assert files >= {"environment/Dockerfile", "environment/conda.yml"}
    assert [name for name in files if not (ROOT / name).is_file()] == []
    pairs = re.findall(r'pins/(\w+)\.txt -e "\.\[(\w+)\]"', PAGE)
    assert pairs
    assert all(pins == extra for pins, extra in pairs)


def test_the_page_gives_each_sets_own_versions_for_cudnn_alone():
    commands = re.findall(r"pip install (torch==\S+) (\S+)", PAGE)
    for name, packages in zip(("cu13", "cu12"), commands, strict=True):
        assert set(packages) <= set(read(f"environment/pins/{name}.txt").splitlines())


def test_the_page_names_the_pinned_cudnn():
    assert re.search(r"nvidia-cudnn-cu13==\S+", PAGE)[0] in read("environment/pins/cudnn.txt")


def test_the_dev_container_has_a_supported_python_and_runs_targets_that_exist():
    container = json.loads(read(".devcontainer/devcontainer.json"))
    recipe = read(f".devcontainer/{container['build']['dockerfile']}")
    assert re.search(r"^FROM python:([\d.]+)", recipe, re.M)[1] in PYTHONS
    assert container["remoteUser"] in recipe
    for step in ("postCreateCommand", "postAttachCommand"):
        assert f"\n{container[step].removeprefix('make ')}:" in read("Makefile")


def test_running_the_page_runs_none_of_its_shell_commands():
    # jupytext turns an `sh` fence into a %%sh cell, and leaves a `shell` fence alone.
    code = [cell.source for cell in CELLS if cell.cell_type == "code"]
    assert [source for source in code if re.search(r"^[%!]", source, re.M)] == []

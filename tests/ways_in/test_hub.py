"""The site's JupyterHub link, followed in a browser to a real nbgitpuller."""

import shutil
import sys
from urllib.parse import quote

import nbformat
import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.slow, pytest.mark.needs("download")]


def test_the_link_clones_the_book_opens_the_page_and_keeps_a_students_work(computer, tab):
    gpubook = computer.use_checkout()
    teacher, student = computer.home / "cours d'été", computer.home / "student"
    computer.run(*gpubook, "init", teacher)
    for page in [*teacher.glob("book/**/*.ipynb"), *teacher.glob("book/**/*.md")]:
        page.unlink()
    shutil.rmtree(teacher / "notebooks")
    (teacher / "book/index.md").write_text("# Front\n")
    lab = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("# Today's lab")])
    nbformat.write(lab, teacher / "book/a & b.ipynb")
    (teacher / "_toc.yml").write_text(
        "format: jb-book\nroot: book/index\nchapters:\n- file: book/a & b\n"
    )
    (teacher / ".gitignore").write_text("_build\n")
    port = computer.free_port()
    computer.commit(teacher)
    hub = f"http://127.0.0.1:{port}"
    computer.run(*gpubook, "links", "--repo", ".", "--jupyterhub", hub, cwd=teacher)
    computer.commit(teacher)
    computer.run(*gpubook, "build", cwd=teacher)

    # A hub would redirect this prefix to the student's server. Here the server itself is there.
    extension = computer.home / "extension"
    where = ["--python", sys.executable, "--target", extension]
    computer.uv("pip", "install", *where, "--no-deps", "nbgitpuller==1.3.0")
    computer.variables["PYTHONPATH"] += f":{extension}"
    computer.variables["JUPYTER_CONFIG_PATH"] = str(extension / "etc/jupyter")
    student.mkdir()
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    options += ["--ServerApp.base_url=/hub/user-redirect/"]
    _, login = computer.serve(sys.executable, "-m", "jupyterlab", *options, cwd=student)
    assert tab.request.get(login).ok

    def follow_the_link():
        tab.goto((teacher / "_build/html/book/a & b.html").as_uri())
        tab.get_by_text("Run this page").click()
        tab.get_by_role("link", name="JupyterHub").click()
        expect(
            tab.locator(".jp-Notebook").get_by_role("heading", name="Today's lab")
        ).to_be_visible()

    follow_the_link()
    copy = student / teacher.name
    mine = copy / "my-book/book/a & b.ipynb"
    assert "/my-book/" in tab.url
    notebook = nbformat.read(mine, 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("The student's"))
    nbformat.write(notebook, mine)
    lab.cells[0].source += "\n\nThe teacher's"
    nbformat.write(lab, teacher / "book/a & b.ipynb")
    computer.commit(teacher)
    tab.on("dialog", lambda dialog: dialog.accept())
    follow_the_link()
    first, second = nbformat.read(mine, 4).cells
    assert first.source.endswith("The teacher's") and second.source == "The student's"
    assert computer.run("git", "status", "--porcelain", cwd=copy) == ""
    for query in ("nothing", f"{quote(teacher.name)}?page=../../x"):
        assert tab.request.get(f"{hub}/hub/user-redirect/gpubook/open/{query}").status == 404

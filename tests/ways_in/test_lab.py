"""`gpubook lab` in a browser: a reader opens a lab, runs it and solves an exercise."""

import json
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.slow, pytest.mark.needs("triton")]

ANSWER = """
@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + i, tl.load(x_ptr + i, mask=MASK) + tl.load(y_ptr + i, mask=MASK), mask=MASK)

grade("first_kernel/add", add_kernel)"""


def give_awkward_settings(computer):
    """A reader's own Jupyter: no token, another address, and a `python3` kernel that is broken."""
    settings = {"IdentityProvider": {"token": ""}, "ServerApp": {"ip": "127.0.0.2"}}
    kernel = {"argv": ["false"], "display_name": "Broken", "language": "python"}
    for path, content in {
        "config/jupyter_server_config.json": settings,
        "data/kernels/python3/kernel.json": kernel,
    }.items():
        (computer.home / path).parent.mkdir(parents=True)
        (computer.home / path).write_text(json.dumps(content))
    computer.variables["JUPYTER_CONFIG_DIR"] = str(computer.home / "config")
    computer.variables["JUPYTER_PATH"] = str(computer.home / "data")


def in_front(tab, name):
    """Wait until the notebook of this name is the current one, and return its panel."""
    current = tab.locator("#jp-main-dock-panel .lm-TabBar-tab.lm-mod-current", has_text=name)
    return tab.locator(f"#{current.get_attribute('data-id')}")


def scroll_to(panel, target):
    """JupyterLab draws only the cells near the view, so walk down as a reader would."""
    for _ in range(200):
        if target.first.is_visible():
            target.first.scroll_into_view_if_needed()
            return target.first
        panel.locator(".jp-WindowedPanel-outer").evaluate("view => view.scrollBy(0, 400)")
        panel.page.wait_for_timeout(150)
    raise AssertionError(f"The notebook has no {target}")


def test_a_reader_opens_a_lab_runs_it_and_solves_an_exercise(computer, tab):
    gpubook = computer.use_checkout()
    computer.run(*gpubook, "init", "mon livre")
    give_awkward_settings(computer)
    command = [*gpubook, "lab", "--no-browser", "--port", str(computer.free_port())]
    server, address = computer.serve(*command, cwd=computer.home / "mon livre" / "notebooks")
    sockets = psutil.Process(server.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert tab.request.get(f"http://{urlsplit(address).netloc}/api/contents").status == 403

    tab.goto(address)
    panel = in_front(tab, "contents.ipynb")
    scroll_to(panel, panel.get_by_role("link", name="Lab 3.1")).click()
    panel = in_front(tab, "04_first_triton_kernel.ipynb")

    def back_to_the_lab():
        tab.get_by_role("tab", name="04_first_triton_kernel").click()

    panel.get_by_role("link", name="Chapter 3").first.click()
    expect(in_front(tab, "03-kernels.ipynb").locator("h1")).to_contain_text("3. Kernels")
    back_to_the_lab()
    scroll_to(panel, panel.get_by_role("link", name="Triton", exact=True)).click()
    expect(tab.locator('.jp-MarkdownViewer h2[data-jupyter-id="Triton"]')).to_be_in_viewport()
    back_to_the_lab()
    picture = scroll_to(panel, panel.locator("img.gpubook-picture"))
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0

    def choose(menu, item):
        tab.get_by_role("menuitem", name=menu, exact=True).click()
        tab.locator(".lm-Menu").get_by_text(item, exact=True).click()

    # The recorded verdicts go first, so that any which is seen comes from this run.
    expect(tab.locator("#jp-main-statusbar")).to_contain_text("Idle")
    choose("Edit", "Clear Outputs of All Cells")
    cell = panel.locator(".jp-CodeCell", has_text="def add_kernel")
    scroll_to(panel, cell)
    expect(cell.locator(".gpubook-verdict")).to_have_count(0)
    choose("Run", "Run All Cells")
    tab.wait_for_timeout(1000)
    panel.locator(".jp-WindowedPanel-outer").evaluate("view => view.scrollTo(0, 0)")
    scroll_to(panel, cell)
    expect(cell.locator(".gpubook-verdict")).to_contain_text("Not tried yet.")

    for mask, verdict in (("i <= n", "Not right yet."), ("i < n", "Passed.")):
        scroll_to(panel, cell).locator(".cm-content").click()
        tab.keyboard.press("Control+a")
        tab.keyboard.insert_text(ANSWER.replace("MASK", mask).strip())
        tab.keyboard.press("Control+Enter")
        expect(cell.locator(".gpubook-verdict")).to_contain_text(verdict)
    expect(cell.locator(".jp-OutputArea img")).to_be_visible()
    scroll_to(panel, panel.locator('mjx-container[display="true"]'))
    expect(tab.locator("mjx-merror, [data-mime-type$='jupyter.error']")).to_have_count(0)

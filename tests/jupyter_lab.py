"""A real JupyterLab on this machine's loopback address, and a notebook of it in a browser."""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]
PATIENCE = 240  # seconds: a new kernel may have to compile the engine and the solver


@contextlib.contextmanager
def jupyter_lab(home):
    """Start it as `make notebooks` does, on a copy of the notebooks and the manual."""
    for folder in ("notebooks", "docs"):
        shutil.copytree(ROOT / folder, home / folder)
    settings = home / "config/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    quiet = {"fetchNews": "false", "checkForUpdates": False}
    (settings / "notification.jupyterlab-settings").write_text(json.dumps(quiet))

    token = secrets.token_hex(16)
    makefile = (ROOT / "Makefile").read_text()
    recipe = re.search(r"jupyter lab (.*)\$\(LAB_FLAGS\)", makefile)
    command = [
        *(sys.executable, "-m", "jupyterlab", *recipe[1].split()),
        *("--no-browser", "--allow-root", "--expose-app-in-browser"),
        *("--ip=127.0.0.1", "--port=0", "--log-level=WARN", "--LabApp.extension_manager=readonly"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = {
        **os.environ,
        **{f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")},
        "PYTHONPATH": os.pathsep.join(map(str, (ROOT / "tests", ROOT, ROOT / "agents"))),
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_TOKEN": token,
    }
    for script in re.findall(r"/python (tools/trust\S*)", makefile):
        subprocess.run([sys.executable, script], cwd=ROOT, env=environment, check=True)
    with subprocess.Popen(command, cwd=home, env=environment) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (found := [p for p in home.glob("runtime/jpserver-*.json") if p.read_text()]):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            port = json.loads(found[0].read_text())["port"]
            yield lambda path="": f"http://127.0.0.1:{port}/{path}?token={token}"
        finally:
            server.terminate()


def write_notebook(path, first):
    """With two empty cells after the first."""
    cells = [nbformat.v4.new_code_cell(source) for source in (first, "", "")]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)


class Notebook:
    """A notebook with a cell of set-up, and then one in which `run` runs any code."""

    def __init__(self, page, address, home, name, set_up=None):
        """With no `set_up`, it opens a notebook that is there already, and runs nothing."""
        if set_up:
            write_notebook(home / name, set_up)
        self.page, self.path = page, home / name
        page.goto(address(f"lab/workspaces/{self.path.stem}/tree/{name}"))
        self.wait_for_kernel()
        if set_up:
            self.command("notebook:run-all-cells")
        self.output = page.locator(".jp-CodeCell").nth(1).locator(".jp-OutputArea")

    def wait_for_kernel(self):
        """A page shows its saved outputs first. A cell run that early replaces the kernel."""
        connected = """() => {
            const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
            return context?.isReady && context.session?.kernel?.status === "idle";
        }"""
        self.page.wait_for_function(connected)

    def reload(self):
        self.page.reload()
        self.wait_for_kernel()

    def command(self, name, **arguments):
        run = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(run, [name, arguments])

    def script(self, body, argument=None):
        """Run JavaScript that has the notebook as `panel`."""
        run = f"async (argument) => {{ const panel = jupyterapp.shell.currentWidget; {body} }}"
        return self.page.evaluate(run, argument)

    def run(self, source):
        """As Shift+Enter does, it leaves the next cell active."""
        write = "panel.content.activeCell.model.sharedModel.setSource(argument)"
        self.script(f"panel.content.activeCellIndex = 1; {write}", source)
        self.command("notebook:run-cell-and-select-next")
        return self.output

    @property
    def cell_types(self):
        return self.script("return panel.content.widgets.map((cell) => cell.model.type)")

    @contextlib.contextmanager
    def resized(self, width, height, side_bar=False):
        """In a window of that size, with or without the file browser."""
        before = self.page.viewport_size
        if not side_bar:
            self.command("application:toggle-left-area")
        self.page.set_viewport_size({"width": width, "height": height})
        try:
            yield
        finally:
            self.page.set_viewport_size(before)
            if not side_bar:
                self.command("application:toggle-left-area")


class Table:
    """A widget on the page. Every action waits for Python's answer."""

    def __init__(self, output):
        self.root, self.page = output.locator(".sol-table"), output.page
        self.status = self.root.get_by_role("status")
        expect(self.root).to_be_visible()
        self.root.scroll_into_view_if_needed()

    def __getitem__(self, label):
        return self.root.get_by_role("button", name=label, exact=True)

    @contextlib.contextmanager
    def answering(self, times=1):
        before = int(self.root.get_attribute("data-view"))
        yield
        reached = "([root, number]) => root.dataset.view >= number"
        self.page.wait_for_function(reached, arg=[self.root.element_handle(), before + times])

    def click(self, *labels):
        for label in labels:
            with self.answering():
                self[label].click()

    def press(self, *keys):
        for key in keys:
            with self.answering():
                self.page.keyboard.press(key)

    def send_home(self, *labels):
        for label in labels:
            with self.answering(2):
                self[label].dblclick()

    def settle(self):
        """Wait until the table has its layout for this window, and put its top at the window's."""
        still = """async (root) => {
            const frame = () => new Promise(requestAnimationFrame);
            const state = () => JSON.stringify(root.getBoundingClientRect()) + root.className;
            for (let same = 0, before; same < 8; await frame()) {
                same = state() === before ? same + 1 : 0;
                before = state();
                root.scrollIntoView();
            }
        }"""
        self.root.evaluate(still)

    def box(self, part):
        return self.root.locator(f".sol-{part}").bounding_box()

    @property
    def buttons(self):
        """Where each control is in the window."""
        places = "(all) => all.map((each) => JSON.stringify(each.getBoundingClientRect()))"
        return self.root.locator(".sol-button, input").evaluate_all(places)

    def middle(self, label):
        box = self[label].bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    @property
    def focus(self):
        """The name of what has the keyboard, or None if that is outside the widget."""
        return self.root.evaluate(
            "(root) =>"
            "root.contains(document.activeElement)"
            "? document.activeElement.ariaLabel ?? document.activeElement.textContent : null"
        )

    @property
    def progress(self):
        return self.root.locator("img").first.get_attribute("alt")

"""The widgets in a real JupyterLab, on this machine's loopback address, clicked in Chromium.

Each test leaves a screenshot in its temporary folder.
"""

import base64
import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tables import MAIN_GAMES, after, heaped

from solitaire_env import Game

pytest.importorskip("anywidget")
pytest.importorskip("jupyterlab")
nbformat = pytest.importorskip("nbformat")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]
PATIENCE = 240  # seconds: a new kernel may have to compile the engine and the solver

CELLS = {
    "imports": """
import gymnasium as gym
from solitaire_env import Game
from solitaire_env.widget import PlayWidget, ReplayWidget
from tables import endgame, heaped, thrown_away
""",
    "fortress": "PlayWidget(endgame('fortress-of-mercy', 'KH TS KD', 'QS JS', 'KS'))",
    "rose": """
game = endgame("marie-rose", "QS JS", "KS", stock="QH KH")
PlayWidget(game, hint=lambda game: game.legal_moves[0])
""",
    "tall": "PlayWidget(heaped('marie-rose', 60))",
    "replay": """
def even(game):
    return {move: 1 / len(game.legal_moves) for move in game.legal_moves}

ReplayWidget(thrown_away(), policy=even)
""",
    "human": """
env = gym.make("solitaire_env:MarieRose-v0", render_mode="human")
env.reset(options={"deal": 1})
for _ in range(3):
    env.step(0)
print("done")
""",
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address of a notebook of CELLS."""
    home = tmp_path_factory.mktemp("lab")
    cells = [nbformat.v4.new_code_cell(source.strip()) for source in CELLS.values()]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), home / "table.ipynb")
    settings = home / "config/lab/user-settings/@jupyterlab"
    for name, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        path = settings / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))

    token = secrets.token_hex(16)
    folders = {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")}
    tests = {"PYTHONPATH": str(Path(__file__).parent), "IPYTHONDIR": str(home / "ipython")}
    command = [
        *(
            sys.executable,
            "-m",
            "jupyterlab",
            "--no-browser",
            "--allow-root",
            "--expose-app-in-browser",
        ),
        *("--ip=127.0.0.1", "--port=0", "--log-level=WARN", "--LabApp.extension_manager=readonly"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = {**os.environ, **folders, **tests, "JUPYTER_TOKEN": token}
    with subprocess.Popen(command, cwd=home, env=environment) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (
                found := [p for p in home.glob("runtime/jpserver-*.json") if p.stat().st_size]
            ):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            port = json.loads(found[0].read_text())["port"]
            yield f"http://127.0.0.1:{port}/lab/tree/table.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    flags = [
        *("--disable-gpu", "--disable-quic", "--no-proxy-server"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    expect.set_options(timeout=PATIENCE * 1000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def page(browser, lab):
    page = browser.new_page(viewport={"width": 1500, "height": 1100})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.evaluate("() => jupyterapp.commands.execute('notebook:run-all-cells')")
    yield page
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in requests)
    page.close()


class Table:
    """One cell's widget. Every action waits for Python's answer."""

    def __init__(self, page, cell):
        self.root = page.locator(".jp-CodeCell").nth(list(CELLS).index(cell)).locator(".sol-table")
        expect(self.root).to_be_visible()

    def do(self, action):
        before = self.root.get_attribute("data-view")
        action()
        expect(self.root).not_to_have_attribute("data-view", before)

    def click(self, *labels):
        for label in labels:
            self.do(self.root.get_by_role("button", name=label, exact=True).click)

    def send_home(self, *labels):
        for label in labels:
            card = self.root.get_by_role("button", name=label, exact=True)
            card.dblclick()
            expect(card).to_have_count(0)

    @property
    def text(self):
        return self.root.inner_text()

    @property
    def progress(self):
        return self.root.locator("img").get_attribute("alt")


@pytest.fixture
def table(page, tmp_path):
    opened = []
    yield lambda cell: opened.append(Table(page, cell)) or opened[-1]
    for each in opened:
        each.root.screenshot(path=tmp_path / "table.png")


def test_fortress_of_mercy_is_won_with_a_merci_and_a_run(table):
    fortress = table("fortress")
    fortress.click("10♠, pile 1")
    assert "10♠ has no move" in fortress.text
    fortress.click("merci", "10♠, pile 1", "J♠, pile 2")
    expect(fortress.root.get_by_role("button", name="Merci", exact=True)).to_be_disabled()
    fortress.click("Q♠, pile 2", "K♠, pile 3", "Undo")
    assert "Took back t2-t3x3" in fortress.text
    fortress.click("Can this still be won?")
    assert "Yes" in fortress.text
    fortress.click("10♠, pile 2", "foundation 4")
    assert "47 of 52" in fortress.progress
    fortress.send_home("J♠, pile 2", "Q♠, pile 2", "K♠, pile 3", "K♦, pile 1", "K♥, pile 1")
    assert "You have won!" in fortress.text


def test_marie_rose_is_won_with_the_stock_the_keyboard_and_hints(table, page):
    rose = table("rose")
    rose.click("stock", "Draw", "K♥, waste", "pile 5", "Q♥, waste", "K♥, pile 5")
    for label in ("Q♠, pile 1", "pile 2"):
        spot = rose.root.get_by_role("button", name=label, exact=True)
        rose.do(lambda spot=spot: spot.press("Enter"))
    expect(rose.root.get_by_label("J♠, pile 2")).to_be_visible()
    rose.send_home("J♠, pile 2", "Q♠, pile 2", "K♠, pile 2", "Q♥, pile 5")
    rose.click("Hint", "Play the hint")
    assert "156 of 156" in rose.progress

    deal = rose.root.get_by_label("Deal")
    deal.fill("<img src=x>")
    rose.do(lambda: deal.press("Enter"))
    assert "not '<img src=x>'" in rose.text
    deal.fill("17")
    rose.do(lambda: deal.press("Enter"))
    expect(rose.root.get_by_label("A♥, pile 4")).to_be_visible()
    rose.click("New deal")
    assert int(deal.input_value()) >= 2**20


def test_the_cards_of_a_very_tall_pile_can_be_clicked(table):
    tall = table("tall")
    pile = heaped("marie-rose", 60).position()["tableau"][0]
    for depth in (0, 31, 59):
        spot = tall.root.locator(f"[data-spot='t1:{depth}']")
        tall.do(spot.click)
        name = spot.get_attribute("aria-label").split(",")[0]
        assert name[:-1] == pile[depth][0].replace("T", "10")
        assert name in tall.text


def test_the_replay_scrubs_plays_and_finds_the_losing_move(table):
    replay = table("replay")
    counter = replay.root.locator(".sol-counter")
    replay.click("Forward")
    assert "Next: merci:QS-t1. Policy:" in replay.text
    replay.do(lambda: replay.root.get_by_role("slider").fill("0"))
    expect(counter).to_have_text("0 / 2")
    replay.click("Play")
    expect(counter).to_have_text("2 / 2")
    expect(replay.root.locator(".sol-flag")).to_be_hidden()
    replay.click("Find the losing move")
    expect(counter).to_have_text("1 / 2")
    expect(replay.root.locator(".sol-flag")).to_be_visible()


def test_human_mode_keeps_one_picture_of_the_latest_position(page):
    output = page.locator(".jp-CodeCell").last.locator(".jp-OutputArea")
    expect(output).to_contain_text("done")
    shown = base64.b64decode(output.locator("img").get_attribute("src").partition(",")[2])
    assert shown == after(Game.from_deal("marie-rose", 1), *["draw"] * 3)._repr_png_()


@pytest.mark.parametrize("name", MAIN_GAMES)
def test_the_svg_looks_like_the_frame(browser, name, tmp_path):
    game = heaped(name, 30)
    page = browser.new_page()
    page.set_content(game._repr_svg_())
    shots = page.locator("svg").screenshot(path=tmp_path / "svg.png"), game._repr_png_()
    page.close()
    svg, frame = (np.array(Image.open(io.BytesIO(s)).convert("RGB").reduce(4), int) for s in shots)
    assert np.abs(svg - frame).mean() < 2
    assert np.abs(svg - frame).max() < 128

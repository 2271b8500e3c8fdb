"""The widgets' mouse, keys and layout in Firefox. test_widget_browser.py has the rest."""

import contextlib
import json

import pytest

for module in ("anywidget", "jupyterlab", "nbformat", "playwright.sync_api", "websocket"):
    pytest.importorskip(module)
from firefox import PROGRAM, firefox  # noqa: E402
from jupyter_lab import jupyter_lab, write_notebook  # noqa: E402

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not PROGRAM, reason="no firefox on PATH"),
]

SET_UP = """\
from solitaire_agents import evaluate
from solitaire_env import Game
from solitaire_env.widget import PlayWidget, ReplayWidget
from tables import endgame
"""
PANEL = "(window.jupyterapp?.shell.currentWidget)"
TABLE = "document.querySelector('.sol-table')"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    with jupyter_lab(home) as address, firefox(tmp_path_factory.mktemp("profile")) as page:
        write_notebook(home / "table.ipynb", "")
        page.resize(1280, 800)
        page.open(address("lab/tree/table.ipynb"))
        context = f"{PANEL}?.sessionContext"
        page.wait(f"{context}?.isReady && {context}.session?.kernel?.status === 'idle'")
        yield page


class Table:
    """The widget that the source makes. Every action waits for Python's answer."""

    def __init__(self, page, source):
        self.page = page
        page.evaluate(f"{PANEL}.content.activeCellIndex = 0")
        cell = f"{PANEL}.content.activeCell.model.sharedModel"
        page.evaluate(f"{cell}.setSource({json.dumps(SET_UP + source)})")
        page.evaluate("await jupyterapp.commands.execute('notebook:run-cell-and-select-next')")
        page.wait(f"{TABLE}?.dataset.view")
        self.settle()

    def settle(self):
        place = f"JSON.stringify({TABLE}.getBoundingClientRect())"
        pause = f"{TABLE}.scrollIntoView(), await new Promise((done) => setTimeout(done, 500))"
        self.page.wait(f"{place} === ({pause}, {place})")

    def box(self, selector):
        return self.page.evaluate(f'document.querySelector("{selector}").getBoundingClientRect()')

    def middle(self, name):
        box = self.box(f"[data-spot='{name}'], [data-action='{name}']")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def text(self, part):
        return self.page.evaluate(f"{TABLE}.querySelector('.sol-{part}').textContent")

    @property
    def progress(self):
        return self.page.evaluate(f"{TABLE}.querySelector('img').alt")

    @contextlib.contextmanager
    def answering(self, times=1):
        before = int(self.page.evaluate(f"{TABLE}.dataset.view"))
        yield
        self.page.wait(f"{TABLE}.dataset.view >= {before + times}")

    def click(self, name, times=1):
        with self.answering(times):
            self.page.mouse(self.middle(name), *["Down", "Up"] * times)

    def press(self, *keys):
        with self.answering():
            self.page.press(*keys)


def test_a_game_is_won_by_drags_clicks_and_keys(page, tmp_path):
    game = "endgame('marie-rose', 'JS QS', 'KS', stock='KH')"
    table = Table(page, f"PlayWidget({game}, hint=lambda game: 'draw')")
    with table.answering(2):
        page.mouse(table.middle("t1:1"), "Down", table.middle("t5"), table.middle("t2"), "Up")
    table.click("t1:0", times=2)
    assert "153 of 156" in table.progress
    table.click("hint")
    page.screenshot(tmp_path / "table.png")
    table.press("Escape")
    table.press("Control", "z")
    assert table.text("status") == "Took back J♠ from pile 1 to a foundation."
    for name in ("redo", "stock", "finish"):
        table.click(name)
    assert table.text("status") == "You have won!"


def test_a_report_is_browsed_and_fits_small_windows(page, tmp_path):
    report = "evaluate('fortress-of-mercy', 'ppo-v0', [10051, 10001], review=True, records=True)"
    table = Table(page, f"ReplayWidget({report}, policy='ppo-v0')")
    table.click("better")
    page.wait(f"{TABLE}.textContent.includes('winning line')")
    table.press("End")
    assert "52 of 52" in table.progress
    table.click("next-game")
    table.press("ArrowRight")
    assert table.text("title").startswith("Game 2 of 2")
    assert table.text("counter").startswith("1 / ")
    for size in ((1366, 650), (900, 700)):
        page.resize(*size)
        table.settle()
        page.screenshot(tmp_path / f"{size[0]}.png")
        whole, room = table.box(".sol-table"), table.box(".jp-WindowedPanel-outer")
        assert whole["height"] <= room["height"] and whole["right"] <= room["right"]
        assert table.box(".sol-curve")["bottom"] <= whole["bottom"]

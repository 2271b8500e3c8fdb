"""The notebook views in a real JupyterLab, used in Chromium at 1280 by 800.

Tests leave screenshots in their temporary folders, in the light theme and the dark one.
"""

import base64
import io
import itertools
import json
import math
import re
import shutil
import urllib.parse

import numpy as np
import pytest
from PIL import Image
from tables import MAIN_GAMES, MINI_GAMES, after, heaped

from solitaire_env import Game
from solitaire_env.render.raster import to_png
from solitaire_env.render.scene import compose
from solitaire_env.render.shapes import Box, Label
from solitaire_env.render.svg import to_svg

for module in ("anywidget", "jupyterlab", "nbformat", "playwright.sync_api"):
    pytest.importorskip(module)
from jupyter_lab import PATIENCE, ROOT, Notebook, Table, jupyter_lab  # noqa: E402
from playwright.sync_api import expect, sync_playwright  # noqa: E402

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.heavy,
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH"),
]

SET_UP = """\
import gymnasium as gym
from solitaire_env import Game, review
from solitaire_env.widget import PlayWidget, ReplayWidget
from tables import endgame, heaped, thrown_away"""
DEAL = "PlayWidget(Game.from_deal('fortress-of-mercy', 10001), hint=lambda g: g.legal_moves[0])"
STILL = "This is a still picture"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def address(home):
    with jupyter_lab(home) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    flags = [
        *("--disable-gpu", "--disable-quic", "--no-proxy-server"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def window(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True)
    context.set_default_timeout(PATIENCE * 1000)
    requests = []
    context.on("request", lambda request: requests.append(request.url))
    yield context
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in requests)
    context.close()


@pytest.fixture(scope="module")
def notebook(window, address, home):
    return Notebook(window.new_page(), address, home, "table.ipynb", SET_UP)


@pytest.fixture
def page(window):
    with window.new_page() as page:
        yield page


@pytest.fixture
def photograph(tmp_path):
    def take(page, name):
        # JupyterLab hides itself while the theme changes, and a browser may then drop the focus.
        focused = page.evaluate_handle("document.activeElement")
        for theme in ("Dark", "Light"):
            change = "(theme) => jupyterapp.commands.execute('apputils:change-theme', {theme})"
            page.evaluate(change, f"JupyterLab {theme}")
            expect(page.locator(f"body[data-jp-theme-name$={theme}]")).to_be_attached()
            expect(page.locator("#jupyterlab-splash")).to_have_count(0)
            page.screenshot(path=tmp_path / f"{name}-{theme.lower()}.png")
        focused.evaluate("(element) => element.focus({preventScroll: true})")

    return take


def drag_by_mouse(page, start, end, midway):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    midway()
    page.mouse.up()


def drag_by_finger(page, start, end, midway):
    screen = page.context.new_cdp_session(page)

    def touch(kind, *points):
        touches = [{"x": x, "y": y} for x, y in points]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

    touch("touchStart", start)
    for point in np.linspace(start, end, 5)[1:].tolist():
        touch("touchMove", point)
    midway()
    # A finger lifted at speed starts a fling, and the browser spends the next tap on stopping it.
    page.wait_for_timeout(300)
    touch("touchEnd")
    screen.detach()


def test_fortress_of_mercy_is_won_with_a_merci_and_a_run(notebook):
    game = "endgame('fortress-of-mercy', 'KH TS KD', 'QS JS', 'KS')"
    table = Table(notebook.run(f"PlayWidget({game})"))
    table.click("10♠, pile 1")
    expect(table.status).to_contain_text("10♠ has no move")
    table.click("merci", "10♠, pile 1", "J♠, pile 2")
    expect(table["Merci"]).to_be_disabled()
    table.click("Q♠, pile 2", "K♠, pile 3", "Undo")
    expect(table.status).to_have_text("Took back Q♠…10♠ from pile 2 to pile 3.")
    table.click("Can this still be won?")
    expect(table.status).to_contain_text("Yes")
    table.click("10♠, pile 2", "foundation 4")
    assert "47 of 52" in table.progress
    table.send_home("J♠, pile 2", "Q♠, pile 2", "K♠, pile 3", "K♦, pile 1", "K♥, pile 1")
    expect(table.status).to_have_text("You have won!")


def test_marie_rose_is_won_with_the_stock_and_hints(notebook):
    game = "endgame('marie-rose', 'QS JS', 'KS', stock='QH KH')"
    table = Table(notebook.run(f"PlayWidget({game}, hint=lambda game: game.legal_moves[0])"))
    table.click("stock", "Draw", "K♥, waste", "pile 5", "Q♥, waste", "K♥, pile 5")
    table.send_home("J♠, pile 1", "Q♠, pile 1", "K♠, pile 2", "Q♥, pile 5")
    table.click("Hint", "Play the hint")
    assert "156 of 156" in table.progress


def test_wrong_moves_get_their_reason(notebook, photograph):
    table = Table(notebook.run(DEAL))
    table.click("10♣, pile 2", "A♥, pile 8")
    expect(table.status).to_contain_text("10♣ does not go on A♥: piles build up or down")
    photograph(table.page, "wrong-move")
    table.press("Escape")
    table.send_home("10♣, pile 2")
    expect(table.status).to_have_text("No foundation is ready for 10♣.")


@pytest.mark.parametrize("drag", [drag_by_mouse, drag_by_finger])
def test_cards_are_dragged(notebook, drag, photograph):
    game = "endgame('marie-rose', 'QS JS', 'KS', 'KH', stock='KD')"
    table = Table(notebook.run(f"PlayWidget({game})"))
    carried = table.root.locator(".sol-carried")

    def take(cards, to, midway=lambda: None):
        def in_flight():
            expect(carried).to_be_visible()
            midway()

        with table.answering(2):
            drag(table.page, table.middle(cards), table.middle(to), in_flight)
        expect(carried).to_have_count(0)

    take("Q♠, pile 1", "K♥, pile 3")
    expect(table.status).to_contain_text("Q♠ does not go on K♥")
    take("Q♠, pile 1", "foundation 10", lambda: photograph(table.page, "dragging"))
    expect(table.status).to_have_text("Only the top card of pile 1 can go home.")
    take("Q♠, pile 1", "pile 2")
    take("J♠, pile 2", "foundation 12")
    take("stock", "waste")
    take("K♦, waste", "pile 7")
    assert "152 of 156" in table.progress
    table.click("Q♠, pile 2", "pile 4")
    for label in ("Q♠, pile 4", "K♦, pile 7"):
        expect(table[label]).to_be_visible()


@pytest.mark.parametrize("drag", [drag_by_mouse, drag_by_finger])
def test_a_card_dragged_off_a_foundation_gets_the_reason(notebook, drag):
    table = Table(notebook.run("PlayWidget(endgame('fortress', 'KS', 'KH'))"))
    with table.answering(2):
        drag(table.page, table.middle("foundation 4"), table.middle("K♠, pile 1"), lambda: None)
    expect(table.status).to_have_text("A card cannot leave a foundation. Undo takes a move back.")


def test_every_double_click_sends_a_card_home(notebook):
    table = Table(notebook.run("PlayWidget(endgame('marie-rose', 'KS QS JS TS 9S 8S 7S'))"))
    table.click("7♠, pile 1")
    table.send_home("7♠, pile 1")
    assert "150 of 156" in table.progress
    mouse = table.page.mouse
    for counts, card in (((1, 2, 3, 4), "8♠"), ((1, 2, 3, 3), "10♠")):  # as systems count them
        mouse.move(*table.middle(f"{card}, pile 1"))
        with table.answering(4):
            for count in counts:
                mouse.down(click_count=count)
                mouse.up(click_count=count)
    assert "154 of 156" in table.progress


def test_a_tap_picks_up_and_puts_down(notebook):
    table = Table(notebook.run("PlayWidget(endgame('marie-rose', 'QS', 'KS'))"))
    for label in ("Q♠, pile 1", "K♠, pile 2"):
        with table.answering():
            table[label].tap()
    expect(table["Q♠, pile 2"]).to_be_visible()


def test_the_table_keeps_the_keys(notebook):
    table = Table(notebook.run(DEAL))
    keyboard = table.page.keyboard
    table.click("10♣, pile 2")
    keyboard.type("mdd")
    assert (table.focus, notebook.cell_types) == ("10♣, pile 2", ["code"] * 3)
    table.click("Hint")
    assert table.focus == "Play the hint"
    table.press("Enter")
    assert table.focus == "Hint"
    table.click("Undo")
    assert table.focus == "Undo"  # though there is no more to undo
    table.click("Merci")
    expect(table["Merci"]).to_have_attribute("aria-pressed", "true")
    table.press("Escape")
    expect(table["Merci"]).to_have_attribute("aria-pressed", "false")
    keyboard.press("Control+s")
    expect(table.page.get_by_text("Saving completed")).to_be_visible()
    assert json.loads(notebook.path.read_text())["cells"][1]["source"] == [DEAL]


def test_tab_visits_the_cards_and_then_their_destinations(notebook):
    game = "endgame('fortress', 'KS', 'KH', 'QS', piles=(13,) * 4)"
    table = Table(notebook.run(f"PlayWidget({game})"))

    def tab(times):
        return [table.page.keyboard.press("Tab") or table.focus for _ in range(times)]

    table["K♠, pile 1"].focus()
    assert tab(2) == ["K♥, pile 2", "Q♠, pile 3"]
    table.press("Enter")
    assert tab(3) == ["foundation 4", "pile 1", "pile 4"]
    table.press("Enter")
    assert tab(3) == ["K♠, pile 1", "K♥, pile 2", "Q♠, pile 4"]


def test_a_merci_from_the_last_pile_takes_few_keys(notebook):
    table = Table(notebook.run(DEAL))
    keyboard = table.page.keyboard

    def visit(*keys):
        for key in keys:
            keyboard.press(key)
        return table.focus

    table["merci"].focus()
    table.press("Enter")
    assert visit(*["Tab"] * 10) == "9♣, pile 10"
    assert visit("ArrowLeft", "ArrowLeft", "ArrowUp", "ArrowDown") == "2♣, pile 10"
    table.press("Enter")
    assert visit("ArrowUp") == "pile 9"
    table.press("Enter")
    expect(table["2♣, pile 9"]).to_be_visible()


@pytest.mark.parametrize("view", [DEAL, "ReplayWidget(thrown_away())"], ids=["play", "replay"])
def test_escape_gives_the_keys_back_once_nothing_is_in_hand(notebook, view):
    table = Table(notebook.run(view))
    if view == DEAL:
        table.click("10♣, pile 2")
        table.press("Escape")
        assert table.focus is not None
    else:
        table.click("Forward")
    table.page.keyboard.press("Escape")
    assert table.focus is None
    table.page.keyboard.press("k")  # JupyterLab's key for the cell above
    table.page.wait_for_function("jupyterapp.shell.currentWidget.content.activeCellIndex === 0")


def test_a_typed_deal_is_the_one_dealt(notebook):
    table = Table(notebook.run("PlayWidget(Game.from_deal('marie-rose', 1))"))
    deal = table.root.get_by_label("Deal")
    deal.fill("<img src=x>")
    table.press("Enter")
    expect(table.status).to_contain_text("not '<img src=x>'")
    deal.fill("17")
    table.press("Enter")
    expect(table["A♥, pile 4"]).to_be_visible()
    deal.fill("16")
    table.click("New deal")
    expect(table.status).to_contain_text("Deal 16.")
    deal.fill("15")
    with table.answering():
        table["New deal"].dblclick()
    table.click("Previous game")
    expect(deal).to_have_value("16")
    table.click("New deal")
    assert int(deal.input_value()) >= 2**20


def test_the_deal_box_replaces_its_number_and_drops_one_that_is_not_dealt(notebook):
    table = Table(notebook.run("PlayWidget(Game.from_deal('marie-rose', 17))"))
    deal = table.root.get_by_label("Deal")
    for turn_away in (table["Draw"], table["stock"], table.page.locator(".cm-content").last):
        deal.click()
        table.page.keyboard.type("42")
        expect(deal).to_have_value("42")
        turn_away.click()
        expect(deal).to_have_value("17")
    expect(table.root.locator("[data-spot^='w:']")).to_have_count(2)
    for number in ("42", "43"):  # the second click finds the focus in the box
        deal.click()
        table.page.keyboard.type(number)
        table.press("Enter")
        expect(table.status).to_contain_text(f"Deal {number}.")


def test_a_double_click_takes_up_the_merci_and_only_shows_a_hint(notebook):
    table = Table(notebook.run(DEAL))
    with table.answering():
        table["Hint"].dblclick(delay=100)
    expect(table.status).to_contain_text("Hint: ")
    with table.answering(2):
        table["merci"].dblclick()
    expect(table["Merci"]).to_have_attribute("aria-pressed", "true")
    expect(table.status).to_contain_text("Merci: ")
    assert "0 of 52" in table.progress


def test_habitual_keys_take_a_move_back_and_lose_no_game(notebook):
    source = "PlayWidget(Game.from_deal('marie-rose', 17))"
    table = Table(notebook.run(source))
    cells = "return panel.content.widgets.map((cell) => cell.model.toJSON())"

    def code():
        return [(cell["source"], cell["execution_count"]) for cell in notebook.script(cells)]

    table.page.locator(".cm-content").last.click()
    table.page.keyboard.type("edit")
    before = code()
    table.send_home("A♥, pile 4")
    for key, home in (("Control+z", 0), ("Control+Shift+z", 1), ("Meta+z", 0), ("Control+y", 1)):
        table.press(key)
        assert f"{home} of 156" in table.progress
    for key in ("Control+Enter", "Alt+Enter", "Control+Backspace", "Control+Shift+m"):
        table.page.keyboard.press(key)
    table.page.keyboard.press("Shift+Enter")
    table.page.wait_for_function("jupyterapp.shell.currentWidget.content.activeCellIndex === 2")
    table.click("Draw")
    assert (code(), "1 of 156" in table.progress) == (before, True)

    notebook.script("panel.content.widgets[2].model.sharedModel.setSource('')")


def test_no_game_is_lost_to_undo_or_to_running_the_cell_again(notebook):
    source = "PlayWidget(Game.from_deal('marie-rose', 17))"
    table = Table(notebook.run(source))
    deal, waste = table.root.get_by_label("Deal"), table.root.locator("[data-spot^='w:']")
    table.send_home("A♥, pile 4")
    table.click("New deal", "Draw", "Draw", "Draw")
    number = deal.input_value()
    table.press(*["Control+z"] * 4)
    expect(deal).to_have_value(number)
    table.click("Redo", "Redo")
    expect(waste).to_have_count(2)

    for _ in range(2):
        table = Table(notebook.run(source.replace("17", "18")))
        expect(table.status).to_contain_text("The cell ran again. Previous game goes back")
    table.click("Previous game", "Redo")
    expect(deal).to_have_value(number)
    expect(waste).to_have_count(3)
    table.click("Previous game")
    assert (deal.input_value(), "1 of 156" in table.progress) == ("17", True)


def test_each_of_ten_unhurried_clicks_on_hint_counts(notebook):
    table = Table(
        notebook.run("PlayWidget(Game.from_deal('marie-rose', 1), hint=lambda _: 'draw')")
    )
    table.settle()
    table.page.mouse.move(*table.middle("Hint"))
    for count in range(1, 11):  # a system counts on while clicks come within half a second
        with table.answering():
            table.page.mouse.down(click_count=count)
            table.page.mouse.up(click_count=count)
        table.page.wait_for_timeout(400)
    expect(table.root.locator("[data-spot^='w:']")).to_have_count(5)


def test_escape_dismisses_a_hint_and_keeps_the_keys(notebook):
    table = Table(notebook.run(DEAL))
    table.send_home("A♥, pile 8")
    table.click("Hint")
    table.press("Escape")
    assert table.focus == "Hint"
    table.press("Control+z")
    assert "0 of 52" in table.progress


def test_a_win_is_shown_and_then_finished_in_one_press(notebook):
    table = Table(notebook.run("PlayWidget(endgame('fortress', 'JS QS', 'KS', 'KH QH'))"))
    expect(table["Finish"]).to_be_disabled()
    table.click("Can this still be won?", "Show the win")
    while table["Finish"].is_disabled():
        table.click("Play the next move")
    table.click("Finish")
    expect(table.status).to_have_text("You have won!")
    table.click("Restart")
    assert "47 of 52" in table.progress


def test_the_cards_of_a_very_tall_pile_can_be_clicked(notebook):
    table = Table(notebook.run("PlayWidget(heaped('marie-rose', 60))"))
    pile = heaped("marie-rose", 60).position()["tableau"][0]
    for depth in (0, 31, 59):
        spot = table.root.locator(f"[data-spot='t1:{depth}']")
        with table.answering():
            spot.click()
        name = spot.get_attribute("aria-label").split(",")[0]
        assert name[:-1] == pile[depth][0].replace("T", "10")
        assert table.status.inner_text().startswith(name)


def test_the_replay_follows_its_buttons_and_the_arrow_keys(notebook):
    table = Table(notebook.run("ReplayWidget(thrown_away())"))
    counter = table.root.locator(".sol-counter")
    with table.answering():
        table.root.get_by_role("slider").click()
    table.press("ArrowRight")
    expect(counter).to_have_text("2 / 2")
    table.root.locator(".sol-board").click()
    table.press("ArrowLeft", "ArrowLeft")
    expect(counter).to_have_text("0 / 2")
    table.click("Forward")
    expect(table.root).to_contain_text("Next: Q♠ to pile 1 by the merci.")
    table.click("Play")
    expect(counter).to_have_text("2 / 2")
    expect(table.root.locator(".sol-flag")).to_be_hidden()
    table["Find the losing move"].click()
    expect(table["Go to the losing move"]).to_be_visible()
    expect(counter).to_have_text("1 / 2")
    expect(table.root.locator(".sol-flag")).to_be_visible()


def test_forward_does_not_move_a_review_that_is_under_way(notebook, home):
    source = """\
import pathlib, time
def wait(game):
    while game.history and not pathlib.Path("go").exists():
        time.sleep(0.05)
    return {}
review(thrown_away())  # compiled now, so that the button's answer is its first
ReplayWidget(thrown_away(), policy=wait)"""
    table = Table(notebook.run(source))
    table["Find the losing move"].click()
    expect(table.status).to_have_text("Solving…")
    table["Forward"].click()
    table.page.keyboard.type("  ")  # Forward, twice more
    table.page.keyboard.press("ArrowRight")
    (home / "go").touch()
    expect(table.status).to_contain_text("lost the game")
    table.click("Back")
    expect(table.root.locator(".sol-counter")).to_have_text("0 / 2")


def replay_of_ppo(notebook, name, deal, options):
    source = f"""\
from solitaire_agents import evaluate, load_agent
[record] = evaluate({name!r}, "ppo-v0", [{deal}], records=True).records
ReplayWidget(record, policy=load_agent("ppo-v0"), {options})"""
    return Table(notebook.run(source))


def test_going_to_the_losing_move_pauses_the_replay(notebook, photograph):
    table = replay_of_ppo(notebook, "fortress-of-mercy", 10051, "review=True")
    counter = table.root.locator(".sol-counter")
    mistake = counter.inner_text()
    photograph(table.page, "mistake")
    table.click(*["Back"] * 2, "Play")
    table["Go to the losing move"].click()
    expect(table["Play"]).to_be_visible()
    expect(counter).to_have_text(mistake)


def test_an_inexact_review_shows_its_uncertain_stretch(notebook, photograph):
    table = replay_of_ppo(notebook, "marie-rose", 10001, "max_seconds=0.5")
    table.click("Find the losing move")
    expect(table.status).to_contain_text(re.compile("cannot tell.*try max_seconds=5"))
    expect(table.root.locator(".sol-unsure")).to_be_visible()
    expect(table.root.locator(".sol-flag")).to_be_hidden()
    photograph(table.page, "uncertain")


def test_a_long_review_shows_its_progress_and_stops(notebook):
    table = replay_of_ppo(notebook, "marie-rose", 10001, "max_seconds=600")
    table["Find the losing move"].click()
    expect(table.status).to_contain_text(re.compile(r"Solving: \d+ s of at most"))
    expect(table.status).not_to_have_text(table.status.inner_text())
    table["Stop"].click()
    expect(table.status).to_contain_text("Stopped.")
    expect(table["Find the losing move"]).to_be_visible()
    threads = "import threading; print({type(t).__name__ for t in threading.enumerate()}, 'end')"
    expect(notebook.run(threads)).to_contain_text("end")
    assert "Search" not in notebook.output.inner_text()


BROWSED = """\
from solitaire_agents import evaluate
report = evaluate("fortress-of-mercy", "ppo-v0", [10051, 10001, 10003], review=True, records=True)
ReplayWidget(report, policy="ppo-v0")"""


def test_a_report_is_browsed_and_the_solvers_win_is_followed(notebook, photograph):
    table = Table(notebook.run(BROWSED))
    title, counter = (table.root.locator(f".sol-{part}") for part in ("title", "counter"))
    expect(title).to_contain_text("Game 1 of 3: ppo-v0 on deal 10051, lost after")
    expect(table.root.locator(".sol-curve img")).to_have_attribute("alt", re.compile("own value"))
    losing = counter.inner_text()
    photograph(table.page, "browsing")
    table["Better"].click()
    expect(table.root).to_contain_text("On the solver's winning line.")
    table.press("End")
    assert "52 of 52" in table.progress
    table.click("Played")
    expect(counter).to_have_text(losing)
    table.click("Next game")
    expect(title).to_contain_text("deal 10001, won after")
    expect(table.root.get_by_role("button", name="losing move")).to_have_count(0)
    table.click("Next lost game")
    expect(title).not_to_contain_text("won after")


def test_a_replay_that_is_walled_in_says_so(notebook):
    table = replay_of_ppo(notebook, "marie-rose", 10001, "step=len(record['moves'])")
    expect(table.root.locator(".sol-note")).to_have_text("Every move left repeats a position.")


ANALYSED = """\
from solitaire_agents import analyse, evaluate
if "analysis" not in dir():
    [game] = evaluate("marie-rose", "greedy", [10009], records=True).records
    analysis = analyse(game)
ReplayWidget(game, analysis=analysis, max_seconds=0.05)"""


@pytest.mark.parametrize("size", [(1440, 900), (1024, 768)], ids=str)
def test_a_click_opens_the_dot_that_is_on_top(notebook, size):
    table = Table(notebook.run(ANALYSED))
    counter, curve = table.root.locator(".sol-counter"), table.root.locator(".sol-curve")
    with notebook.resized(*size, side_bar=True):
        table.settle()
        dots = {dot.get_attribute("aria-label"): dot for dot in curve.get_by_role("button").all()}
        boxes = {label: dot.bounding_box() for label, dot in dots.items()}

        def depth(label, point):
            box = boxes[label]
            radius = box["width"] / 2
            return radius - math.dist(point, (box["x"] + radius, box["y"] + radius))

        # Every pixel that is clearly in two dots, where the later one is drawn on top.
        tried = {}
        for box in boxes.values():
            corner, side = np.array([box["x"], box["y"]], int), range(int(box["width"]) + 1)
            for point in np.add(corner, [*itertools.product(side, side)]).tolist():
                under = tuple(label for label in dots if depth(label, point) > -1)
                if under and depth(under[-1], point) > 1:
                    tried.setdefault(under[-2:], point)
        assert sum(len(pair) == 2 for pair in tried) > 2
        for (*_, label), point in tried.items():
            with table.answering():
                table.page.mouse.click(*point)
            expect(table.status).to_contain_text(f". {label} ")
        for x, step in ((5, 0), (curve.bounding_box()["width"] - 3, 266)):
            with table.answering():
                curve.click(position={"x": x, "y": 5})
            expect(counter).to_have_text(f"{step} / 266")
        table.click("Worst mistake")
        expect(counter).to_have_text("79 / 266")


def test_tab_passes_the_dots_by(notebook):
    table = Table(notebook.run(ANALYSED))
    table.root.locator(".sol-board").focus()
    table.page.keyboard.press("Tab")
    assert table.focus == "Back"


def test_the_usual_controls_run_the_better_line(notebook, photograph):
    table = Table(notebook.run(ANALYSED))
    counter = table.root.locator(".sol-counter")
    photograph(table.page, "mistake")
    table.click("Better: 48%")
    last = int(counter.inner_text().split()[-1])
    assert last < 62 and "41 of 156" in table.progress
    photograph(table.page, "better")
    table.click("Back", "Back", "Forward")
    expect(counter).to_have_text(f"{last - 1} / {last}")
    table.press("Home", "ArrowRight")
    expect(counter).to_have_text(f"1 / {last}")
    with table.answering():
        table.root.get_by_role("slider").fill(str(last - 3))
    table.click("Play")
    expect(counter).to_have_text(f"{last} / {last}")
    expect(table["Better: 48%"]).to_have_attribute("aria-pressed", "true")
    table.click("Played: 21%")
    expect(counter).to_have_text("79 / 266")
    assert "14 of 156" in table.progress


def check_whole_and_readable(table):
    expect(table.root).to_be_in_viewport(ratio=0.999)
    stage, panel = table.box("stage"), table.box("panel")
    assert stage["y"] + stage["height"] <= panel["y"] + 0.5
    assert panel["height"] < stage["height"] / 2
    assert table.root.locator(".sol-text").evaluate("(box) => box.scrollHeight <= box.clientHeight")
    for source in table.root.locator("img[src]").evaluate_all("(all) => all.map((i) => i.src)"):
        sizes = map(int, re.findall(r'font-size="(\d+)"', urllib.parse.unquote(source)))
        assert min(sizes) * stage["width"] / 960 > 11.5


@pytest.mark.parametrize("size", [(1366, 650), (900, 700)], ids=str)
@pytest.mark.parametrize(
    "view",
    [ANALYSED, BROWSED, DEAL, DEAL.replace("fortress-of-mercy", "marie-rose")],
    ids=["analysis", "report", "fortress", "rose"],
)
def test_a_small_window_shows_the_table_the_curve_and_the_controls(notebook, view, size, tmp_path):
    table = Table(notebook.run(view))
    with notebook.resized(*size, side_bar=True):
        table.settle()
        table.page.screenshot(path=tmp_path / "window.png")
        expect(table.root).to_be_in_viewport(ratio=0.999)
        stage, panel = (Box(**table.box(part)) for part in ("stage", "panel"))
        assert not stage.grown(-0.5).overlaps(panel)
        assert stage.width >= 400
        for title in table.root.locator(".sol-title").all():
            assert title.evaluate("(line) => line.scrollWidth <= line.clientWidth")


def test_the_replay_keeps_still_and_whole_in_a_small_window(notebook, tmp_path):
    table = Table(notebook.run(ANALYSED))
    with notebook.resized(1024, 768, side_bar=True):
        table.settle()
        before = table.buttons
        table["Find the losing move"].click()
        expect(table.root.locator(".sol-band")).to_be_visible()
        for press in range(6):
            table.click("Next mistake")
            table.page.screenshot(path=tmp_path / f"{press}.png")
            assert table.buttons == before
            check_whole_and_readable(table)


@pytest.mark.parametrize("name", MAIN_GAMES)
def test_the_table_is_whole_in_a_short_window(notebook, name, tmp_path):
    table = Table(notebook.run(DEAL.replace("fortress-of-mercy", name)))
    with notebook.resized(1024, 640, side_bar=True):
        table.settle()
        table.page.screenshot(path=tmp_path / "window.png")
        check_whole_and_readable(table)


def test_a_card_dropped_on_the_controls_is_not_played(notebook):
    table = Table(notebook.run("PlayWidget(endgame('marie-rose', 'QS', 'KS'))"))
    with notebook.resized(400, 650):
        expect(table.root).to_have_class(re.compile("sol-narrow-table"))
        table.settle()
        lane, panel = Box(**table["pile 3"].bounding_box()), Box(**table.box("panel"))
        behind = lane.centre[0], panel.y + 4
        assert lane.overlaps(Box(*behind, 1, 1))
        with table.answering(2):
            drag_by_mouse(table.page, table.middle("Q♠, pile 1"), behind, lambda: None)
        expect(table.status).to_contain_text("Nothing moved.")


@pytest.mark.parametrize("name", MINI_GAMES)
def test_a_small_game_is_played_at_full_size(notebook, name, tmp_path):
    game = f"Game.from_deal({name!r}, 17)"
    table = Table(notebook.run(f"PlayWidget({game}, hint=lambda game: game.legal_moves[0])"))
    table.click("Hint", "Play the hint", "Hint")
    table.settle()
    table.page.screenshot(path=tmp_path / "table.png")
    expect(table.root).to_be_in_viewport(ratio=0.999)
    assert table.root.locator("[data-spot=f1]").bounding_box()["width"] > 56


@pytest.mark.parametrize("name", MAIN_GAMES)
def test_a_tall_table_keeps_its_buttons_still_and_hides_no_focus(notebook, name, tmp_path):
    table = Table(notebook.run(DEAL.replace("fortress-of-mercy", name)))
    with notebook.resized(400, 700):
        expect(table.root).to_have_class(re.compile("sol-narrow-table"))
        table.settle()
        expect(table.root.locator(".sol-panel")).to_be_in_viewport(ratio=0.99)
        before = table.buttons
        with table.answering():
            table.page.mouse.click(*table.middle("Hint"))
        assert table.buttons == before
        table.root.locator(".sol-board").focus()
        for _ in range(table.root.locator(".sol-spot[tabindex='0']").count()):
            table.page.keyboard.press("Tab")
            card = table.root.locator(".sol-spot:focus").bounding_box()
            assert card["y"] + card["height"] <= table.box("panel")["y"]
        table.page.screenshot(path=tmp_path / "window.png")


@pytest.mark.parametrize("name", MAIN_GAMES)
@pytest.mark.parametrize("view", ["{}", "PlayWidget({})"], ids=["picture", "widget"])
def test_the_table_fits_a_laptop_and_can_be_read_on_a_phone(notebook, name, view, photograph):
    output = notebook.run(view.format(f"Game.from_deal({name!r}, 17)"))
    picture = output.locator("img:visible")

    def scale():
        picture.scroll_into_view_if_needed()
        box, room = picture.bounding_box(), output.bounding_box()
        assert box["x"] + box["width"] <= room["x"] + room["width"]
        return box["width"] / picture.evaluate("(img) => img.naturalWidth")

    expect(picture).to_have_js_property("naturalWidth", 960)
    assert 0.75 < scale() <= 1
    photograph(output.page, "laptop")
    with notebook.resized(400, 800):
        expect(picture).not_to_have_js_property("naturalWidth", 960)
        assert scale() > 0.6
        photograph(output.page, "phone")
        if "Widget" in view and name == "marie-rose":
            Table(output).send_home("A♥, pile 4")
            assert "1 of 156" in Table(output).progress


def test_human_mode_keeps_one_picture_of_the_latest_position(notebook):
    output = notebook.run("""\
env = gym.make("solitaire_env:MarieRose-v0", render_mode="human")
env.reset(options={"deal": 1})
for _ in range(3):
    env.step(0)
print("done")""")
    expect(output).to_contain_text("done")
    shown = base64.b64decode(output.locator("img:visible").get_attribute("src").partition(",")[2])
    assert shown.decode() == after(Game.from_deal("marie-rose", 1), *["draw"] * 3)._repr_svg_()


def test_a_table_whose_kernel_has_gone_is_a_still_picture(page, address, home, photograph):
    notebook = Notebook(page, address, home, "restart.ipynb", SET_UP)
    output = notebook.run(DEAL)
    Table(output).send_home("A♥, pile 8")
    notice = output.get_by_text(STILL).filter(visible=True)

    def reload():
        notebook.command("docmanager:save")
        notebook.reload()

    def check_still():
        expect(notice).to_have_count(1)
        expect(output.locator("img:visible")).to_have_attribute("alt", re.compile("2 of 52"))
        expect(output.get_by_role("button", name="Undo")).to_have_count(0)

    reload()
    Table(output).send_home("A♣, pile 7")  # the kernel has outlived the page
    expect(notice).to_have_count(0)
    notebook.script("await panel.sessionContext.restartKernel()")
    check_still()
    photograph(page, "restarted")
    reload()
    expect(output.get_by_text("model not found")).to_be_attached()
    expect(output.get_by_text("model not found")).to_be_hidden()
    check_still()
    photograph(page, "reloaded")

    notebook.run(f"{SET_UP}\n{DEAL}")
    Table(output).click("10♣, pile 2")
    expect(notice).to_have_count(0)
    notebook.script("await panel.sessionContext.shutdown()")
    expect(notice).to_have_count(1)


def test_a_still_picture_of_a_better_line_says_so(page, address, home, photograph):
    notebook = Notebook(page, address, home, "better.ipynb", SET_UP)
    Table(notebook.run(ANALYSED)).click("Better: 48%")
    notice = notebook.output.get_by_text("on the better line, not in the game").filter(visible=True)
    notebook.script("await panel.sessionContext.restartKernel()")
    expect(notice).to_have_count(1)
    notebook.command("docmanager:save")
    notebook.reload()
    expect(notebook.output.get_by_text("model not found")).to_be_attached()
    expect(notice).to_have_count(1)
    photograph(page, "reloaded")


def test_a_progress_bar_is_whole_and_has_the_themes_colour(notebook, home, photograph):
    source = """\
import pathlib, time
from solitaire_env.support.progress import progress_bar
with progress_bar("fortress-of-mercy (head_start=12), <b>Net</b>", 100, shown=True) as show:
    for done in range(1, 100_000):
        show(min(done, 57), "120,000 steps, won 41.2%, validation 44.0%")
        time.sleep(0.05)
        if pathlib.Path("enough").exists():
            break"""
    write = "panel.content.activeCell.model.sharedModel.setSource(argument)"
    run = "jupyterapp.commands.execute('notebook:run-cell')"  # not awaited
    notebook.script(f"panel.content.activeCellIndex = 1; {write}; {run}", source)
    shown = notebook.output.locator(".jp-RenderedHTML")
    try:
        expect(shown).to_contain_text(
            re.compile(r"<b>Net</b> · 57/100 · .*44.0% · 0:\d\d:\d\d left")
        )
        with notebook.resized(900, 700, side_bar=True):
            photograph(notebook.page, "progress")
            # One script, since each update replaces the element.
            assert notebook.output.evaluate("""(output) => {
                const line = output.querySelector("progress").parentElement;
                return line.scrollWidth <= line.clientWidth && !line.querySelector("[style]");
            }""")
    finally:
        (home / "enough").touch()
    expect(shown).to_have_count(0)


def test_the_notice_leads_back_to_a_game_after_a_reload_with_no_save(page, address, home):
    notebook = Notebook(page, address, home, "unsaved.ipynb", SET_UP)
    Table(notebook.run(f"table = {DEAL}\ntable"))
    notebook.command("docmanager:save")
    Table(notebook.run(f"table.close()\ntable = {DEAL}\ntable")).send_home("A♥, pile 8")
    page.on("dialog", lambda dialog: dialog.accept())
    notebook.reload()
    expect(
        notebook.output.get_by_text("variable in a new cell").filter(visible=True)
    ).to_be_visible()
    assert "1 of 52" in Table(notebook.run("table")).progress


def test_a_notebook_that_is_not_trusted_shows_each_table_once(notebook, page, address):
    notebook.run(f"display(Game.from_deal('marie-rose', 1))\n{DEAL}")
    expect(notebook.output.locator(".sol-table")).to_be_visible()
    notebook.command("docmanager:save")
    received = notebook.path.with_name("received.ipynb")
    received.write_text(notebook.path.read_text().replace("import gymnasium", "import  gymnasium"))
    page.goto(address(f"lab/workspaces/received/tree/{received.name}"))
    output = page.locator(".jp-CodeCell").nth(1).locator(".jp-OutputArea")
    pictures = output.locator("img:visible")
    expect(pictures.last).to_have_attribute("src", re.compile("image/png"))
    assert pictures.evaluate_all("(all) => all.map((img) => img.naturalWidth)") == [960, 960]
    assert "{" not in output.inner_text()


def test_make_notebooks_opens_the_first_and_its_links_reach_the_manual(page, address):
    page.goto(address())
    expect(page.get_by_role("heading", name="Play both games")).to_be_visible()
    page.locator(".jp-Notebook a[data-path^='docs/'], .jp-Notebook a[href*='docs/']").first.click()
    expect(page.locator(".jp-MarkdownViewer h1")).to_be_visible()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="only a clone's notebooks are trusted")
def test_a_table_in_a_shipped_notebook_outlives_a_reload(page, address, home):
    """The notebook has to be as it is committed."""
    notebook = Notebook(page, address, home, "notebooks/1-play.ipynb")
    notebook.script("panel.content.activeCellIndex = 1")
    notebook.command("notebook:run-cell")
    output = page.locator(".jp-CodeCell").first.locator(".jp-OutputArea")
    Table(output).send_home("A♥, pile 8")
    notebook.command("docmanager:save")
    notebook.reload()
    assert "1 of 52" in Table(output).progress


@pytest.mark.parametrize("name", MAIN_GAMES)
def test_the_svg_looks_like_the_frame(page, name, tmp_path):
    game = heaped(name, 30)

    def difference(svg, png):
        page.set_content(svg)
        shots = page.locator("svg").screenshot(path=tmp_path / "svg.png"), png
        one, other = (Image.open(io.BytesIO(s)).convert("RGB").reduce(4) for s in shots)
        return np.abs(np.array(one, int) - np.array(other, int))

    assert difference(game._repr_svg_(), game._repr_png_()).mean() < 2
    scene = compose(game.rules, game.position())
    scene.items = [item for item in scene.items if not isinstance(item, Label)]  # fonts differ
    assert difference(to_svg(scene), to_png(scene)).max() < 128

"""The replay's view of an analysis, sent what the page sends."""

import base64
import io
import re
import types

import pytest
from PIL import Image, ImageColor
from tables import after, endgame
from widget_page import arrow_words, press, tokens

from solitaire_agents import Analysis, analyse
from solitaire_env import Game, Review, SolitaireError
from solitaire_env.render import art

pytest.importorskip("anywidget")
from solitaire_env.widget import ReplayWidget


def made_up(*turns):
    rows = [
        dict(zip(("move_number", "win_chance", "loss", "better"), t, strict=True)) for t in turns
    ]
    mistakes = sorted((row for row in rows if row["loss"]), key=lambda row: -row["loss"])
    return types.SimpleNamespace(rows=rows, mistakes=mistakes, is_of=lambda game: True)


def replay(**options):
    """A game of three turns, of which the first and the last are mistakes."""
    start = endgame("marie-rose", "KS QS JS", "KC", stock="KH KD KC")
    game = after(start, "draw", "draw", "t1-f", "t1-f", "draw", "w-f")
    better = ["t1-f", "w-f", "w-f", "t2-f", "draw"]
    analysis = made_up((1, 0.75, 0.01, ["t1-f", "draw"]), (2, 0.5, 0, []), (5, 0.25, 0.36, better))
    return ReplayWidget(game.to_record(), analysis=analysis, **options)


def shown(widget):
    """Where the controls are, and how many cards are home."""
    view = widget._view
    home = int(re.search(r"(\d+) of 156", view["description"])[1])
    return view["replay"]["trait"], view["replay"]["step"], view["replay"]["last"], home


def test_the_replay_opens_on_the_worst_mistake_and_says_how_the_ends_differ():
    widget = replay()
    assert widget.step == 3  # the turn's first move is the better line's too
    assert widget._view["message"] == (
        "The worst of 2 mistakes. Moves 4 to 5 cost about 36 points of winning chance: 25% as "
        "played, 61% by the better line. After 3 moves, that line has 2 more cards home, 1 more "
        "empty pile and 2 more cards taken from the waste."
    )
    remarks = ["+1", "+1", "+1", "-1", "2 more taken", "empty"]
    # From here the better line sends three cards home. The game sent the king of spades too.
    ahead = ["+1", "+1", "+1", "clear", "take 2 more"]
    assert arrow_words(widget) == sorted([*ahead, "better", "played"])
    press(widget, "played")
    assert arrow_words(widget) == sorted([*ahead, "-1"])
    press(widget, "better")
    assert arrow_words(widget) == remarks
    widget.step = 1
    assert widget._view["message"].startswith("The analysis found 2 mistakes.")
    assert arrow_words(widget) == []


def test_played_and_better_go_to_the_end_of_their_line_and_then_to_its_start():
    widget = replay()
    for action, expected in [
        ("better", ("_line_step", 3, 3, 153)),
        ("better", ("_line_step", 0, 3, 150)),
        ("played", ("step", 4, 6, 151)),
        ("played", ("step", 3, 6, 150)),
        ("better", ("_line_step", 3, 3, 153)),
    ]:
        press(widget, action)
        assert shown(widget) == expected
    widget.set_state({"_line_step": 1})
    assert shown(widget) == ("_line_step", 1, 3, 151)
    assert arrow_words(widget) == ["+1", "+1", "better", "clear", "take 1 more"]
    assert widget._view["note"] == "On the better line. Next: K♥ from the waste to a foundation."
    assert widget._view["curve"]["description"].endswith("25% as played, 61% by the better line")
    assert tokens(widget) == ["draw", "draw", "t1-f"]
    press(widget, "go", step=3)
    assert shown(widget) == ("step", 3, 6, 150)


def test_a_mark_counts_from_the_position_that_is_shown():
    game = after(endgame("marie-rose", "KS QS JS TS", stock="KH"), "t1-t2", "t2-f", "draw")
    better = ["t1-f", "t1-f", "t1-t3", "draw"]
    widget = ReplayWidget(game, analysis=made_up((3, 0.5, 0.1, better)))
    assert arrow_words(widget) == ["+2", "better", "fill", "played"]
    press(widget, "played")
    assert arrow_words(widget) == ["+1", "fill"]
    press(widget, "better")
    assert arrow_words(widget) == ["+1", "filled"]


def test_a_still_picture_says_when_it_is_not_of_the_game():
    widget = replay()
    for action, says_so in (("better", True), ("better", True), ("played", False)):
        press(widget, action)
        for text in (widget._still, widget._view["stillNotice"]):
            assert ("on the better line, not in the game" in text) == says_so


def test_a_mistake_and_the_solvers_win_can_both_be_followed_from_one_position():
    widget = replay(review=Review("unknown", winnable_after=3, exact=False))
    press(widget, "better")
    assert widget._view["note"].startswith("On the solver's winning line")
    press(widget, "worst")
    press(widget, "better")
    assert widget._view["note"].startswith("The better line draws here")


def test_a_better_line_may_be_to_draw_at_once():
    game = after(endgame("marie-rose", "KS QS", stock="KH"), "t1-t2", "draw")
    widget = ReplayWidget(game, analysis=made_up((2, 0.5, 0.1, ["draw"])))
    assert "By drawing at once, that line has 1 more empty pile" in press(widget, "better")
    assert shown(widget) == ("_line_step", 0, 0, 153)


def test_the_buttons_go_round_the_mistakes_in_the_order_of_the_game():
    widget = replay()
    assert press(widget, "next").startswith("Mistake 2 of 2 by size. Move 1 cost about 1 point of")
    for action, step in [("next", 3), ("previous", 0), ("previous", 3), ("next", 0), ("worst", 3)]:
        press(widget, action)
        assert widget.step == step


def test_the_curve_marks_each_mistake_by_its_size_and_is_in_the_still_pictures():
    widget = replay()
    png = base64.b64decode(widget._repr_mimebundle_()[0]["image/png"])
    picture, curve = Image.open(io.BytesIO(png)).convert("RGB"), widget._view["curve"]
    assert [dot["step"] for dot in curve["mistakes"]] == [3, 0]  # the small one is on top
    large, small = (dot["box"] for dot in curve["mistakes"])
    assert large.width == pytest.approx(6 * small.width)
    assert (small.centre[0], large.centre[0]) == pytest.approx((curve["xs"][0], curve["xs"][4]))
    assert small.centre[1] < large.centre[1]
    x, y = map(round, large.centre)
    colour = picture.getpixel((x, widget._view["height"] + y))
    assert colour == pytest.approx(ImageColor.getrgb(art.ALARM), abs=16)
    stills = re.findall(r'base64,([^"]*)', widget._still)
    assert [curve["description"] in base64.b64decode(s).decode() for s in stills] == [True, True]
    for step, caption in ((1, "50% at the next draw"), (5, "only up to the last draw")):
        widget.step = step
        assert widget._view["curve"]["description"].endswith(caption)


def test_a_game_with_no_draw_has_no_curve():
    widget = ReplayWidget(Game.from_deal("marie-rose", 1), analysis=Analysis([]))
    assert widget._view["curve"] is None
    assert "no draw" in widget._view["message"]


def test_an_analysis_of_another_game_is_refused_even_if_only_its_rows_were_stored():
    a, b = (after(Game.from_deal("marie-rose", deal), *["draw"] * 3) for deal in (17, 10_001))
    for analysis in (analyse(b), Analysis(analyse(b).rows)):
        assert ReplayWidget(b, analysis=analysis)._view["curve"]
        with pytest.raises(SolitaireError, match="another game"):
            ReplayWidget(a, analysis=analysis)

"""The widgets' Python side, sent what the page sends."""

import base64
import io
import types

import numpy as np
import pytest
from PIL import Image
from tables import MAIN_GAMES, after, endgame, thrown_away

import solitaire_env
from solitaire_env import Game, Move, SolitaireError

pytest.importorskip("anywidget")
from solitaire_env.widget import PlayWidget, ReplayWidget


def press(widget, action, **more):
    widget._handle_custom_msg({"action": action, **more}, [])
    return widget._view["message"]


def click(widget, *spots):
    return [press(widget, "click", spot=spot) for spot in spots][-1]


def tokens(widget):
    return [str(move) for move in widget.game.history]


def live(widget):
    return {spot["name"] for spot in widget._view["spots"] if spot["live"]}


def clicks_for(game, move):
    position = game.position()
    if move.kind == "draw":
        return ["stock"]
    if move.kind == "merci":
        pile, cards = next(p for p in enumerate(position["tableau"], 1) if move.card in p[1])
        return ["merci", f"t{pile}:{cards.index(move.card)}", f"t{move.target}"]
    pile = f"t{move.source}" if move.source else "w"
    cards = position["tableau"][move.source - 1] if move.source else position["waste"]
    return [f"{pile}:{len(cards) - move.count}", f"t{move.target}" if move.target else "f1"]


@pytest.mark.parametrize(
    "game",
    [
        endgame("fortress-of-mercy", "JS QS", "KS", "KH", piles=(13,) * 4),
        endgame("fortress-of-mercy", "QS KS", "KH", merci_target="own"),
        endgame("marie-rose", "QS JS", "KS", waste="KH QS", stock="KS"),
    ],
    ids=["any merci", "own merci", "stock"],
)
def test_clicks_play_every_legal_move(game):
    widget = PlayWidget(game)
    for move in game.legal_moves:
        click(widget, *clicks_for(game, move))
        assert widget.game.history == [move]
        press(widget, "undo")


def test_a_card_in_hand_shows_where_it_may_go():
    widget = PlayWidget(endgame("fortress", "QS", "KS", "JS KH", piles=(13,) * 4))
    assert live(widget) == {"t1:0", "t2:0", "t3:1"}
    before = widget._view["svg"]
    click(widget, "t1:0")
    assert live(widget) == {"t1:0", "t2", "t4"}
    assert widget._view["svg"] != before
    click(widget, "")
    assert widget._view["svg"] == before


def test_a_wrong_click_gets_the_reason_and_loses_nothing():
    widget = PlayWidget(endgame("fortress-of-mercy", "QS KH", "KS KD"))
    assert click(widget, "t1:0") == "Q♠ has no move. The merci can lift it."
    assert "KH does not go on KD" in click(widget, "t1:1", "t2")
    assert click(widget, "t1:1", "t2:1").startswith("K♦ may go")
    assert "no move to undo" in press(widget, "undo")
    click(widget, "t9:40")
    assert tokens(widget) == []


def test_a_double_click_sends_a_card_home_and_a_slow_one_puts_it_down():
    widget = PlayWidget(endgame("marie-rose", "KS"))
    click(widget, "t1:0", "t1:0", "t1:0")
    assert tokens(widget) == []
    assert press(widget, "click", spot="t1:0", double=True) == "You have won!"


def test_the_widget_shares_no_game_with_its_caller():
    game = Game.from_deal("marie-rose", 1)
    widget = PlayWidget(game, hint=lambda given: given.play("draw") or "draw")
    press(widget, "draw")
    press(widget, "hint")
    widget.game.undo()
    assert (game.history, tokens(widget)) == ([], ["draw"])
    widget.game = after(game, "draw", "draw").to_record()
    assert tokens(widget) == ["draw", "draw"]


def test_undo_brings_back_the_game_before_a_new_deal():
    widget = PlayWidget(after(Game.from_deal("marie-rose", 1), "draw"))
    press(widget, "new")
    assert widget.game.deal >= 2**20
    press(widget, "deal", text=" 9,223,372,036,854,775,807 ")
    assert widget._view["deal"] == str(2**63 - 1)
    for text in ("", "-1", "1.5", "<b>", "9" * 20, "9" * 5000):
        assert "whole number" in press(widget, "deal", text=text)
    press(widget, "undo")
    press(widget, "undo")
    assert (widget.game.deal, tokens(widget)) == (1, ["draw"])


@pytest.mark.parametrize(
    ("hint", "message"),
    [
        (lambda game: "draw", "Hint: draw."),
        (
            types.SimpleNamespace(hint=lambda game: Move("draw"), sees_stock=True),
            "Hint: draw. It has seen the stock.",
        ),
    ],
)
def test_a_hint_is_shown_and_then_played(hint, message):
    widget = PlayWidget(Game.from_deal("marie-rose", 1), hint=hint)
    assert (press(widget, "hint"), tokens(widget)) == (message, [])
    press(widget, "hint")
    assert tokens(widget) == ["draw"]


@pytest.mark.parametrize(
    ("hint", "cause"), [(lambda game: "w-f", "waste is empty"), (lambda game: 1 / 0, "ZeroDiv")]
)
def test_a_bad_hint_is_reported(hint, cause):
    assert cause in press(PlayWidget(Game.from_deal("marie-rose", 1), hint=hint), "hint")


def test_the_page_is_never_sent_the_order_of_the_stock():
    game = Game.from_position("marie-rose", Game.from_deal("marie-rose", 1).position())
    assert PlayWidget(game)._view == PlayWidget(game.determinize(0))._view


def test_the_solver_says_whether_the_game_can_be_won():
    widget = PlayWidget(thrown_away())
    assert press(widget, "solve").startswith("No")
    press(widget, "undo")
    assert press(widget, "solve").startswith("Yes")
    assert "order of the stock" in press(PlayWidget(endgame("marie-rose", stock="KS QS")), "solve")


@pytest.mark.parametrize("kind", [PlayWidget, ReplayWidget])
@pytest.mark.parametrize("name", MAIN_GAMES)
def test_a_viewer_with_no_kernel_gets_a_picture(kind, name):
    game = Game.from_deal(name, 1)
    data, _ = kind(game)._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    shown, wanted = (
        io.BytesIO(p) for p in (base64.b64decode(data["image/png"]), game._repr_png_())
    )
    assert np.array_equal(Image.open(shown).convert("RGB"), Image.open(wanted).convert("RGB"))


def test_the_replay_follows_its_step_and_shows_the_policy():
    game = after(endgame("marie-rose", "KS QS", stock="KH"), "t1-f", "draw")
    widget = ReplayWidget(game.to_record(), policy=lambda g: {"t1-f": 0.25, "draw": 0.7, "w-f": 0})
    assert widget._view["note"] == "Next: t1-f. Policy: draw 70%, t1-f 25%."
    assert ">played 25%<" in widget._view["svg"]
    assert ">70%<" in widget._view["svg"]
    widget.step = np.int64(2)
    assert tokens(widget) == ["t1-f", "draw"]
    assert widget._view["note"].startswith("The record ends here.")
    with pytest.raises(SolitaireError, match="from 0 to 2"):
        widget.step = 3


def test_a_failing_policy_does_not_stop_the_replay():
    widget = ReplayWidget(thrown_away(), policy=lambda game: 1 / 0, step=1)
    assert "The policy failed: ZeroDivisionError" in widget._view["note"]


def test_the_replay_marks_the_losing_move():
    game = thrown_away()
    asked = ReplayWidget(game)
    assert asked._view["replay"]["mistake"] is None
    press(asked, "review")
    found = solitaire_env.review(game)
    for widget in (asked, ReplayWidget(game, review=True), ReplayWidget(game, review=found)):
        assert widget.step == widget._view["replay"]["mistake"] == 1
        assert ">loses<" in widget._view["svg"]
        assert ">wins<" in widget._view["svg"]
    with pytest.raises(SolitaireError, match="another game"):
        ReplayWidget(Game.from_deal("marie-rose", 1), review=found)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        (PlayWidget, {"game": "marie-rose"}, "Game.from_deal"),
        (PlayWidget, {"hint": "greedy"}, "hint must be"),
        (PlayWidget, {"max_seconds": 0}, "max_seconds"),
        (ReplayWidget, {"policy": 3}, "probabilities method"),
        (ReplayWidget, {"review": "yes"}, "review must be"),
    ],
)
def test_bad_arguments_are_named(kind, options, cause):
    with pytest.raises(SolitaireError, match=cause):
        kind(**{"game": Game.from_deal("marie-rose", 1), **options})

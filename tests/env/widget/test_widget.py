"""The widgets' Python side, sent what the page sends."""

import base64
import io
import itertools
import re
import types

import numpy as np
import pytest
from PIL import Image
from tables import MAIN_GAMES, after, endgame, thrown_away

import solitaire_env
from solitaire_env import Game, Move, Review, SolitaireError

pytest.importorskip("anywidget")
from widget_page import arrow_words, labels, press, tokens

from solitaire_env.widget import PlayWidget, ReplayWidget


def click(widget, *spots):
    return [press(widget, "click", spot=spot) for spot in spots][-1]


def double_click(widget, spot):
    click(widget, spot)
    return press(widget, "click", spot=spot, double=True)


def drag(widget, card, place):
    press(widget, "lift", spot=card)
    return press(widget, "drop", spot=place)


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
def test_clicks_and_drags_play_every_legal_move(game):
    widget = PlayWidget(game)
    for move in game.legal_moves:
        click(widget, *clicks_for(game, move))
        assert widget.game.history == [move]
        press(widget, "undo")
        *first, card, place = clicks_for(game, move) if move.kind != "draw" else ["stock", "w"]
        for spot in first:
            click(widget, spot)
        drag(widget, card, place)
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
    widget = PlayWidget(endgame("fortress-of-mercy", "QS KH", "KS KD", "QC JC", "KC"))
    assert click(widget, "t1:0") == (
        "Q♠ has no move. The top 2 cards of pile 1 are not a run. The merci can lift it."
    )
    assert click(widget, "t1:1", "t2:1") == (
        "K♥ does not go on K♦: piles build up or down by one rank, in suit. Picked up K♦ instead."
    )
    assert click(widget, "", "t3:0", "f1") == "Only the top card of pile 3 can go home."
    assert double_click(widget, "t4:0") == "No foundation is ready for K♣."
    assert "only to a pile" in click(widget, "merci", "t1:0", "f4")
    assert "no move to undo" in press(widget, "undo")
    click(widget, "t9:40")
    assert tokens(widget) == []


@pytest.mark.parametrize(
    ("game", "first"),
    [
        (endgame("fortress-of-mercy", "TC KC", "QC JC", piles=(26, 26)), []),
        (
            endgame("fortress-of-mercy", "QC KC", "KH", piles=(26, 26), merci_target="own"),
            ["merci"],
        ),
        (endgame("marie-rose", "QC JC", "KH", waste="KC KD", stock="KS", piles=(9, 9)), []),
    ],
    ids=["plain", "merci", "stock"],
)
def test_every_drag_is_played_or_explained(game, first):
    spots = PlayWidget(game)._view["spots"]
    names = [spot["name"] for spot in spots if spot["kind"] != "foundation"]
    places = [name for name in names if ":" not in name]
    widget = PlayWidget(game)
    for start, place in itertools.product([*names, "f1"], [*places, "f1", ""]):
        widget.game = game
        for spot in first:
            click(widget, spot)
        said = drag(widget, start, place)
        if not tokens(widget):
            assert said.endswith("."), (start, place)
            assert not re.search(r"\b[2-9TJQKA][CDHS]\b|t\d|-f\b|Error", said)


@pytest.mark.parametrize(
    ("start", "place", "reason"),
    [
        ("f1", "t1", "A card cannot leave a foundation. Undo takes a move back."),
        ("t3", "t1", "There is no card there."),
        ("stock", "w", "The stock is empty."),
        ("stock", "", "The stock is empty."),
        ("t1:0", "", "Q♠ has no move. The top 2 cards of pile 1 are not a run."),
        ("t1:1", "", "Nothing moved."),
        ("t1:1", "t1", "Nothing moved."),
    ],
)
def test_a_refused_drag_gives_its_own_reason(start, place, reason):
    widget = PlayWidget(endgame("marie-rose", "QS KH", "KS"))
    assert drag(widget, start, place).startswith(reason)
    assert not widget._view["holding"]


def test_tab_stops_once_a_pile_for_the_merci():
    widget = PlayWidget(Game.from_deal("fortress-of-mercy", 1))
    press(widget, "merci")
    assert len(live(widget)) == 1 + 52
    stops = [spot["name"] for spot in widget._view["spots"] if spot["stop"]]
    assert [name.partition(":")[0] for name in stops] == ["merci", *(f"t{n}" for n in range(1, 11))]


def test_a_double_click_sends_a_card_home_and_a_slow_one_puts_it_down():
    widget = PlayWidget(endgame("marie-rose", "KS QS JS"))
    click(widget, "t1:2", "t1:2", "t1:2")
    assert tokens(widget) == []
    double_click(widget, "t1:2")  # which is in hand
    double_click(widget, "t1:2")  # on a page that has yet to see it go
    assert double_click(widget, "t1") == "You have won!"


def test_a_double_click_on_a_destination_makes_one_move():
    widget = PlayWidget(endgame("marie-rose", "KS", "QS"))
    click(widget, "t2:0")
    double_click(widget, "t1")
    assert tokens(widget) == ["t2-t1"]


def test_the_widget_shares_no_game_with_its_caller():
    game = Game.from_deal("marie-rose", 1)
    widget = PlayWidget(game, hint=lambda given: given.play("draw") or "draw")
    press(widget, "draw")
    press(widget, "hint")
    widget.game.undo()
    assert (game.history, tokens(widget)) == ([], ["draw"])
    widget.game = after(game, "draw", "draw").to_record()
    assert tokens(widget) == ["draw", "draw"]


def test_previous_game_brings_back_the_game_before_a_new_deal():
    widget = PlayWidget(after(Game.from_deal("marie-rose", 1), "draw"))
    press(widget, "new")
    assert widget.game.deal >= 2**20
    press(widget, "deal", text=" 9,223,372,036,854,775,807 ")
    assert widget._view["deal"] == str(2**63 - 1)
    for text in ("", "-1", "1.5", "1,5", "1 5", "12,34,567", "1,,000", "<b>", "9" * 20, "9" * 5000):
        assert "whole number" in press(widget, "deal", text=text)
    press(widget, "earlier")
    press(widget, "earlier")
    assert (widget.game.deal, tokens(widget)) == (1, ["draw"])


def test_undo_stops_at_the_start_of_a_deal():
    widget = PlayWidget(Game.from_deal("marie-rose", 1))
    press(widget, "deal", text="2")
    for action in ["draw"] * 3 + ["undo"] * 4:
        press(widget, action)
    assert (widget.game.deal, "Undo" in labels(widget)) == (2, False)
    for action in ["earlier"] * 2 + ["redo"] * 3:
        press(widget, action)
    assert (widget.game.deal, tokens(widget)) == (2, ["draw"] * 3)


def test_a_restarted_game_can_be_redone_and_outlives_other_moves_and_an_assignment():
    widget = PlayWidget(after(endgame("marie-rose", "KS QS", stock="KH KD"), "t1-f", "draw"))
    press(widget, "restart")
    assert tokens(widget) == []
    press(widget, "redo")
    assert tokens(widget) == ["t1-f"]
    double_click(widget, "t1:0")
    widget.game = Game.from_deal("fortress", 1)
    kept = [press(widget, "earlier") and tokens(widget) for _ in range(3)]
    assert kept == [["t1-f", "t1-f"], ["t1-f", "draw"], []]


def test_a_cell_that_runs_again_keeps_the_game_of_each_of_its_tables(monkeypatch):
    def run(number, *deals):
        request = {"msg_id": f"run {number}", "metadata": {"cellId": "two tables"}}
        shell = types.SimpleNamespace(parent_header=request)
        monkeypatch.setattr("solitaire_env.widget.playing.get_ipython", lambda: shell)
        return [PlayWidget(Game.from_deal("marie-rose", deal)) for deal in deals]

    for table in run(1, 1, 2):
        assert "Previous game" not in labels(table)
        press(table, "draw")
    for number in range(2, 8):
        table, _ = run(number, 3, 4)
    kept = [press(table, "earlier") and (table.game.deal, len(tokens(table))) for _ in range(4)]
    assert sorted(kept) == [(1, 1), (2, 1), (3, 0), (4, 0)]


@pytest.mark.parametrize(
    ("game", "finishes"),
    [
        (endgame("fortress-of-mercy", "KS JS", "QS KH"), True),
        (endgame("fortress-of-mercy", "QS KS"), False),
        (endgame("marie-rose", "KS", waste="KH QH"), True),
        (endgame("marie-rose", "KS", stock="KH"), False),
        # One foundation is ready for a king, and the other king needs the queen under this one.
        (endgame("marie-rose", "KS", "QS KS"), True),
        (endgame("marie-rose", "QS KS", "KS"), True),
    ],
)
def test_a_game_is_finished_in_one_press_once_only_moves_home_are_left(game, finishes):
    widget = PlayWidget(game)
    assert ("Finish" in labels(widget)) == finishes
    assert (press(widget, "finish") == "You have won!") == finishes
    assert {move.kind for move in widget.game.history} == ({"home"} if finishes else set())


def test_the_solvers_win_is_shown_on_request_for_as_long_as_the_game_keeps_to_it():
    widget = PlayWidget(thrown_away())
    press(widget, "undo")
    press(widget, "solve")
    assert ("Show the win" in labels(widget), arrow_words(widget)) == (True, [])
    assert press(widget, "solve").startswith("The solver wins in")
    assert (arrow_words(widget), tokens(widget)) == (["wins"], ["t2-f"])
    while "Play the next move" in labels(widget):
        press(widget, "solve")
    assert widget.game.outcome == "won"
    press(widget, "restart")
    assert "Show the win" in labels(widget)
    widget.game = thrown_away()
    assert "Can this still be won?" in labels(widget)


@pytest.mark.parametrize(
    ("hint", "message"),
    [
        (lambda game: "draw", "Hint: a draw from the stock."),
        (
            types.SimpleNamespace(hint=lambda game: Move("draw"), sees_stock=True),
            "Hint: a draw from the stock. It has seen the stock.",
        ),
    ],
)
def test_a_hint_is_shown_and_then_played(hint, message):
    widget = PlayWidget(Game.from_deal("marie-rose", 1), hint=hint)
    assert (press(widget, "hint"), tokens(widget)) == (message, [])
    press(widget, "hint")
    assert tokens(widget) == ["draw"]
    assert widget._view["message"] == "Played the hint: a draw from the stock."


@pytest.mark.parametrize("circle", [["t1-t2", "t2-t1"], ["t1-t2", "t2-t3", "t3-t1"]])
def test_a_hint_that_would_go_in_a_circle_says_so(circle):
    game = endgame("marie-rose", "KS QS", "KH KS", "KD KS")
    widget = PlayWidget(game, hint=lambda game: circle[len(game.history) % len(circle)])
    said = [press(widget, "hint") for _ in range(10)]
    assert tokens(widget) == circle[:-1]
    assert "nothing left to offer" in said[-1]


def test_redo_plays_what_undo_took_back_until_another_move_is_made():
    widget = PlayWidget(after(endgame("marie-rose", "KS QS", stock="KH KD"), "t1-f", "draw"))
    for action in ("undo", "undo", "redo", "redo"):
        press(widget, action)
    assert tokens(widget) == ["t1-f", "draw"]
    press(widget, "undo")
    double_click(widget, "t1:0")
    assert (press(widget, "redo"), tokens(widget)) == ("There is no move to redo.", ["t1-f"] * 2)


def test_a_double_click_on_the_shield_takes_up_the_merci():
    widget = PlayWidget(Game.from_deal("fortress-of-mercy", 1))
    assert double_click(widget, "merci").startswith("Merci: pick up")
    assert widget._view["holding"]
    assert click(widget, "merci") == "The merci is kept for later."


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


@pytest.mark.parametrize("sees_stock", [False, True, None])
def test_the_solver_says_that_it_saw_the_stock_and_that_a_fair_hint_does_not(sees_stock):
    hint = types.SimpleNamespace(hint=lambda game: "draw", sees_stock=sees_stock)
    said = press(PlayWidget(endgame("marie-rose", stock="KS QS"), hint=hint), "solve")
    assert "It saw the order of the stock." in said
    assert ("The hints do not see it" in said) == (sees_stock is False)


def test_one_of_a_thing_is_singular(monkeypatch):
    assert press(PlayWidget(endgame("fortress", "KS")), "solve").endswith("a win in 1 move.")
    assert press(PlayWidget(endgame("fortress", "KS QS")), "solve").endswith("a win in 2 moves.")
    undecided = types.SimpleNamespace(verdict="unknown")
    monkeypatch.setattr("solitaire_env.widget.playing.solve", lambda *_, **__: undecided)
    assert "in 1 second." in press(PlayWidget(thrown_away(), max_seconds=1), "solve")


def test_the_hint_sees_the_history_and_may_take_a_move_back():
    game = after(endgame("marie-rose", "KS QS", "KH KS"), "t1-t2")
    asked = []
    widget = PlayWidget(game, hint=lambda given: asked.append(given.to_record()) or "t2-t1")
    press(widget, "hint")
    press(widget, "hint")
    assert (asked, tokens(widget)) == ([game.to_record()], ["t1-t2", "t2-t1"])


def test_a_still_picture_warns_that_running_its_cell_starts_the_game_again():
    widget = PlayWidget(endgame("marie-rose", "KS QS"))
    double_click(widget, "t1:1")
    assert "155 of 156" in widget._still
    for text in (widget._still, widget._view["stillNotice"]):
        assert "starts the game again" in text
        assert "in a new cell" in text


@pytest.mark.parametrize("kind", [PlayWidget, ReplayWidget])
@pytest.mark.parametrize("name", MAIN_GAMES)
def test_a_viewer_with_no_kernel_gets_a_picture(kind, name):
    game = Game.from_deal(name, 1)
    data, _ = kind(game)._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    shown, wanted = (
        np.array(Image.open(io.BytesIO(png)).convert("RGB"), int)
        for png in (base64.b64decode(data["image/png"]), game._repr_png_())
    )
    table, notice = np.split(shown, [len(wanted)])
    assert np.abs(table - wanted).mean() < 1
    assert notice.std() > 10


def test_the_replay_follows_its_step_and_shows_the_policy():
    game = after(endgame("marie-rose", "KS QS", stock="KH"), "t1-f", "draw")
    widget = ReplayWidget(game.to_record(), policy=lambda g: {"t1-f": 0.25, "draw": 0.7, "w-f": 0})
    assert widget._view["note"] == (
        "Next: Q♠ from pile 1 to a foundation. How often the policy picks: "
        "a draw from the stock (70%), Q♠ from pile 1 to a foundation (25%)."
    )
    assert arrow_words(widget) == ["played, policy 25%", "policy 70%"]
    widget.step = np.int64(2)
    assert tokens(widget) == ["t1-f", "draw"]
    assert widget._view["note"].startswith("The record ends here.")
    with pytest.raises(SolitaireError, match="from 0 to 2"):
        widget.step = 3


def test_a_replay_shows_no_odds_for_masked_moves():
    def policy(game):
        return dict.fromkeys(game.legal_moves, 1 / len(game.legal_moves))

    walled_in = after(
        endgame("marie-rose", "JS JS KS QS", "QS KS", piles=(9, 9), runs=False), "t1-t2"
    )
    widget = ReplayWidget(walled_in, policy=policy, step=1)
    assert widget._view["note"] == "Every move left repeats a position."
    assert arrow_words(widget) == []

    record = after(endgame("fortress", "KS QS", "KH", "JS"), "t1-t3").to_record()
    back = "Q♠ from pile 3 to pile 1"
    for more, shown in (({}, True), ({"agent": "ppo-v0"}, False)):
        widget = ReplayWidget(record | more, policy=lambda _: {"t3-t1": 1}, step=1)
        assert (back in widget._view["note"]) == shown


def test_the_replay_says_how_a_finished_game_ended():
    won = after(endgame("fortress", "KS"), "t1-f")
    assert ReplayWidget(won, step=1)._view["note"] == "The game is won."
    lost = endgame("fortress", "QS KS", piles=(52,))
    assert ReplayWidget(lost)._view["note"] == "No move is left."


def test_a_policy_that_fails_later_does_not_stop_the_replay():
    widget = ReplayWidget(thrown_away(), policy=lambda game: 1 / 0 if game.history else {})
    widget.step = 1
    assert "The policy failed: ZeroDivisionError" in widget._view["note"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"review": True, "max_seconds": 0.5}, "It had 0.5 seconds a position: try max_seconds=5,"),
        ({"review": Review("unknown", exact=False)}, "Review it again with a larger limit,"),
    ],
)
def test_a_review_that_cannot_tell_says_why_and_what_to_try(options, advice, monkeypatch):
    def cut_short(game, _seconds, **more):
        return solitaire_env.review(game, max_states=5, **more)

    monkeypatch.setattr("solitaire_env.widget.replaying.review_game", cut_short)
    said = ReplayWidget(after(Game.from_deal("marie-rose", 1), "draw"), **options)._view["message"]
    assert said.startswith("The solver reached its limit, and cannot tell")
    assert f"{advice} or analysis=solitaire_agents.analyse" in said


def test_the_replay_marks_the_losing_move():
    game = thrown_away()
    asked = ReplayWidget(game, policy=lambda g: {"merci:QS-t1": 0.44})
    assert asked._view["replay"]["review"] is None
    press(asked, "review")
    found = solitaire_env.review(game)
    for widget in (asked, ReplayWidget(game, review=True), ReplayWidget(game, review=found)):
        assert widget.step == widget._view["replay"]["review"]["flag"] == 1
        assert arrow_words(widget) == ["loses", "wins"]
        assert widget._view["message"].startswith("Move 2, Q♠ to pile 1 by the merci, lost")


def test_a_review_of_another_game_is_refused_whatever_it_found():
    lost, won = thrown_away(), after(endgame("marie-rose", "KS"), "t1-f")
    for game in (lost, won, endgame("marie-rose", "KS"), endgame("fortress", "QS KS", piles=(52,))):
        with pytest.raises(SolitaireError, match="another game"):
            ReplayWidget(Game.from_deal("marie-rose", 1), review=solitaire_env.review(game))
    a, b = (after(Game.from_deal("marie-rose", deal), *["draw"] * 3) for deal in (17, 10_001))
    with pytest.raises(SolitaireError, match="another game"):
        ReplayWidget(a, review=solitaire_env.review(b, max_states=5))


@pytest.mark.parametrize(
    ("finding", "winnable", "lost", "marks", "story"),
    [
        ("mistake", 1, 3, ["", "may lose wins", "may lose", "", ""], "won after move 3, a draw"),
        ("unknown", 1, None, ["", "may lose wins", "may lose", "may lose", ""], "still be won"),
        ("unknown", None, 2, ["may lose", "may lose", "", "", ""], "not be won after move 2"),
        ("still winnable", 4, None, ["", "", "", "", "wins"], "can still be won, with K♣ from"),
        ("unwinnable deal", None, None, [""] * 5, "from the start"),
    ],
)
def test_each_mark_of_a_review_is_at_its_own_position(finding, winnable, lost, marks, story):
    game = after(endgame("marie-rose", stock="KD KH KS KC"), *["draw"] * 4)
    better = {None: None, 1: Move.parse("w-f"), 4: Move.parse("w-t1")}[winnable]
    found = Review(finding, lost, lost and Move("draw"), None, better, winnable, exact=False)
    widget = ReplayWidget(game, review=found)
    assert story in widget._view["message"]
    assert widget._view["replay"]["review"]["flag"] is None
    for step, words in enumerate(marks):
        widget.step = step
        assert " ".join(arrow_words(widget)) == words


def test_a_review_that_rests_on_the_shipped_verdict_names_no_move():
    game = Game.from_deal("marie-rose", 10_006)
    widget = ReplayWidget(game, review=solitaire_env.review(game, max_states=1))
    assert widget._view["message"].startswith("The game can still be won. This is hindsight")
    assert arrow_words(widget) == []


def test_an_agents_record_is_reviewed_under_the_mask_that_it_played_with():
    record = thrown_away().to_record()
    masked = "Moves that repeat a position are masked"

    def said(record, **options):
        return ReplayWidget(record, review=True, **options)._view["message"]

    assert masked in said(record | {"agent": "ppo-v0"})
    assert masked in said(record, avoid_repeats=True)
    assert masked not in said(record)
    assert masked not in said(record | {"agent": "ppo-v0"}, avoid_repeats=False)


def test_an_error_in_drawing_is_shown_in_the_widget():
    found = Review("still winnable", winnable_after=2)
    widget = ReplayWidget(thrown_away(), review=found)
    widget._hindsight._review = Review("still winnable", better=Move.parse("t1-t9"))
    drawn = widget._view["number"]
    widget.step = 2
    assert widget._view["message"].startswith("KeyError")
    assert widget._view["number"] > drawn


def test_a_hint_warns_for_as_long_as_the_game_is_proved_lost():
    widget = PlayWidget(thrown_away(), hint=lambda game: game.legal_moves[0])
    press(widget, "undo")
    press(widget, "undo")
    click(widget, "merci", "t2:0", "t1")
    assert "proved" not in press(widget, "hint")
    assert press(widget, "solve").startswith("No")
    assert "proved that nothing wins" in press(widget, "hint")
    press(widget, "hint")
    assert "proved that nothing wins" in press(widget, "hint")
    press(widget, "undo")
    press(widget, "undo")
    assert "proved" not in press(widget, "hint")


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        (PlayWidget, {"game": "marie-rose"}, "Game.from_deal"),
        (PlayWidget, {"hint": 3}, "hint must be"),
        (PlayWidget, {"max_seconds": 0}, "max_seconds"),
        (ReplayWidget, {"game": []}, "no games"),
        (ReplayWidget, {"game": "marie-rose"}, "Game.from_deal"),
        (ReplayWidget, {"policy": 3}, "probabilities method"),
        (ReplayWidget, {"policy": lambda game: "draw"}, "no odds here. It returned 'draw'"),
        (ReplayWidget, {"policy": lambda game: 1 / 0}, "no odds here. ZeroDivisionError"),
        (ReplayWidget, {"review": "yes"}, "review must be"),
        (ReplayWidget, {"analysis": True}, "solitaire_agents.analyse returns"),
        (ReplayWidget, {"avoid_repeats": "no"}, "avoid_repeats must be"),
    ],
)
def test_bad_arguments_are_named(kind, options, cause):
    with pytest.raises(SolitaireError, match=cause):
        kind(**{"game": Game.from_deal("marie-rose", 1), **options})

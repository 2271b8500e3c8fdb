"""The widgets' Python side, sent what the page sends."""

import base64
import io
import itertools
import re
import types

import numpy as np
import pytest
from PIL import Image, ImageColor
from tables import MAIN_GAMES, after, endgame, thrown_away

import solitaire_env
from solitaire_env import Game, Move, Review, SolitaireError
from solitaire_env.render import art

pytest.importorskip("anywidget")
from solitaire_env.widget import PlayWidget, ReplayWidget


def press(widget, action, **more):
    widget._handle_custom_msg({"action": action, **more}, [])
    return widget._view["message"]


def click(widget, *spots):
    return [press(widget, "click", spot=spot) for spot in spots][-1]


def double_click(widget, spot):
    click(widget, spot)
    return press(widget, "click", spot=spot, double=True)


def drag(widget, card, place):
    press(widget, "lift", spot=card)
    return press(widget, "drop", spot=place)


def arrow_words(widget):
    labels = re.findall(r'font-size="13" fill="#1c2230"[^>]*>([^<]*)', widget._view["svg"])
    return sorted(labels)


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


def test_one_of_a_thing_is_singular(monkeypatch):
    assert press(PlayWidget(endgame("fortress", "KS")), "solve").endswith("a win in 1 move.")
    assert press(PlayWidget(endgame("fortress", "KS QS")), "solve").endswith("a win in 2 moves.")
    undecided = types.SimpleNamespace(verdict="unknown")
    monkeypatch.setattr("solitaire_env.widget.playing.solve", lambda *_, **__: undecided)
    assert press(PlayWidget(thrown_away(), max_seconds=1), "solve").endswith("in 1 second.")


def test_the_hint_sees_the_history_and_may_take_a_move_back():
    game = after(endgame("marie-rose", "KS QS", "KS", "KH"), "t1-t2")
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


def analysed():
    """A game of three turns, and an analysis in which the first and the last are mistakes."""
    start = endgame("marie-rose", "KS QS JS", stock="KH KD KC")
    rows = [
        {"move_number": 1, "win_chance": 0.75, "loss": 0.01, "better": ["t1-f", "draw"]},
        {"move_number": 2, "win_chance": 0.5, "loss": 0.0, "better": []},
        {"move_number": 5, "win_chance": 0.25, "loss": 0.3, "better": ["t1-f", "w-f", "draw"]},
    ]
    game = after(start, "draw", "draw", "t1-f", "t1-f", "draw", "w-f")
    return game, types.SimpleNamespace(rows=rows, mistakes=[rows[2], rows[0]])


def test_the_replay_opens_on_the_worst_mistake_and_shows_the_better_line():
    game, analysis = analysed()
    widget = ReplayWidget(game.to_record(), analysis=analysis)
    assert widget.step == 3  # the turn's first move is the better line's too
    assert widget._view["message"] == (
        "Moves 4 to 5 cost about 30 points of winning chance. Better: K♦ to a foundation, a draw."
    )
    assert arrow_words(widget) == ["better", "played"]
    widget.step = 4
    for home, label in ((152, "Back to the game"), (151, "Play a better move")):
        press(widget, "better")
        assert f"{home} of 156" in widget._view["description"]
        assert widget._view["buttons"][1]["label"] == label
        assert tokens(widget) == ["draw", "draw", "t1-f"]
    press(widget, "better")
    widget.step = 1
    assert "150 of 156" in widget._view["description"]
    assert widget._view["message"] == "The analysis found 2 mistakes, marked in red."
    assert arrow_words(widget) == []


def test_next_mistake_goes_round_them_in_the_order_of_the_game():
    game, analysis = analysed()
    widget = ReplayWidget(game, analysis=analysis)
    assert press(widget, "mistake").startswith("Move 1 cost about 1 point of")
    assert widget.step == 0
    press(widget, "mistake")
    assert widget.step == 3


def test_the_curve_marks_each_mistake_in_the_widget_and_in_its_still_pictures():
    game, analysis = analysed()
    widget = ReplayWidget(game, analysis=analysis)
    png = base64.b64decode(widget._repr_mimebundle_()[0]["image/png"])
    picture, curve = Image.open(io.BytesIO(png)).convert("RGB"), widget._view["curve"]
    assert curve["description"] == "Estimated chance of winning: 25% at the next draw"
    assert [dot["step"] for dot in curve["mistakes"]] == [0, 3]
    left, top, width, height = curve["plot"]
    for dot, step, chance in zip(curve["mistakes"], (0, 4), (0.75, 0.25), strict=True):
        x, y = left + width * step / 6, top + height * (1 - chance)
        assert dot["box"].centre == pytest.approx((x, y))
        colour = picture.getpixel((round(x), widget._view["height"] + round(y)))
        assert colour == pytest.approx(ImageColor.getrgb(art.ALARM), abs=16)
    stills = re.findall(r'base64,([^"]*)', widget._still)
    assert [curve["description"] in base64.b64decode(s).decode() for s in stills] == [True, True]


def test_a_game_with_no_draw_has_no_curve():
    nothing = types.SimpleNamespace(rows=[], mistakes=[])
    widget = ReplayWidget(Game.from_deal("marie-rose", 1), analysis=nothing)
    assert widget._view["curve"] is None
    assert "no draw" in widget._view["message"]


def test_an_analysis_of_another_game_is_refused():
    _, analysis = analysed()
    dealt = Game.from_deal("marie-rose", 1)
    buried = endgame("marie-rose", "JS KS", "QS", stock="KH KD KC")
    same_draws = after(buried, "draw", "draw", "t1-t3", "t2-t3", "draw")
    for other in (dealt, after(dealt, "draw"), same_draws):
        with pytest.raises(SolitaireError, match="another game"):
            ReplayWidget(other, analysis=analysis)


def test_a_failing_policy_does_not_stop_the_replay():
    widget = ReplayWidget(thrown_away(), policy=lambda game: 1 / 0, step=1)
    assert "The policy failed: ZeroDivisionError" in widget._view["note"]


def test_the_replay_marks_the_losing_move():
    game = thrown_away()
    asked = ReplayWidget(game, policy=lambda g: {"merci:QS-t1": 0.44})
    assert asked._view["replay"]["review"] is None
    press(asked, "review")
    found = solitaire_env.review(game)
    for widget in (asked, ReplayWidget(game, review=True), ReplayWidget(game, review=found)):
        assert widget.step == widget._view["replay"]["review"]["mistake"] == 1
        assert arrow_words(widget) == ["loses", "wins"]
        assert widget._view["message"].startswith("Move 2, Q♠ to pile 1 by the merci, lost")


def test_a_review_of_another_game_is_refused_whatever_it_found():
    lost, won = thrown_away(), after(endgame("marie-rose", "KS"), "t1-f")
    for game in (lost, won, endgame("marie-rose", "KS"), endgame("fortress", "QS KS", piles=(52,))):
        with pytest.raises(SolitaireError, match="another game"):
            ReplayWidget(Game.from_deal("marie-rose", 1), review=solitaire_env.review(game))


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
    assert widget._view["replay"]["review"]["mistake"] is None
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
    found = Review("still winnable", better=Move.parse("t1-t2"), winnable_after=2)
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
        (PlayWidget, {"hint": "greedy"}, "hint must be"),
        (PlayWidget, {"max_seconds": 0}, "max_seconds"),
        (ReplayWidget, {"policy": 3}, "probabilities method"),
        (ReplayWidget, {"review": "yes"}, "review must be"),
        (ReplayWidget, {"analysis": True}, "solitaire_agents.analyse returns"),
        (ReplayWidget, {"avoid_repeats": "no"}, "avoid_repeats must be"),
    ],
)
def test_bad_arguments_are_named(kind, options, cause):
    with pytest.raises(SolitaireError, match=cause):
        kind(**{"game": Game.from_deal("marie-rose", 1), **options})

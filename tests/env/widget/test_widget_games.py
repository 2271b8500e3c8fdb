"""The replay of many games, and the solver's work on one of them."""

import dataclasses

import pytest
from tables import after, endgame, thrown_away
from widget_page import arrow_words, labels, press

from solitaire_agents import analyse, evaluate
from solitaire_env import Game, Review, SolitaireError, review

pytest.importorskip("anywidget")
from solitaire_env.widget import ReplayWidget

WON = after(endgame("fortress", "KS"), "t1-f")


@pytest.fixture(scope="module")
def report():
    deals = [10_051, 10_001, 10_003]
    return evaluate("fortress-of-mercy", "ppo-v0", deals, records=True, review=True)


def title(widget, action):
    press(widget, action)
    return widget._view["title"]


def test_each_game_of_a_report_is_named_and_opens_at_its_losing_move(report):
    widget = ReplayWidget(report)
    assert widget._view["title"] == "Game 1 of 3: ppo-v0 on deal 10051, lost after 53 moves"
    assert widget.step == report.reviews[10_051].move_number - 1
    assert title(widget, "next-game").startswith("Game 2 of 3: ppo-v0 on deal 10001, won after")
    assert (widget.step, widget.game.deal) == (0, 10_001)
    assert not [button for button in widget._view["buttons"] if button["action"] == "review"]
    press(widget, "back-game")
    assert arrow_words(widget) == ["loses", "wins"]
    assert title(widget, "back-game").startswith("Game 3 of 3")


def test_a_large_report_is_read_only_where_it_is_opened(report):
    class Unread:
        def __getattr__(self, name):
            raise AssertionError(f"the {name} of a game that is not shown was read")

    large = dataclasses.replace(report, results=[*report.results, *[Unread()] * 9_997])
    assert title(ReplayWidget(large), "next-game").startswith("Game 2 of 10,000")


def test_a_report_without_records_is_refused():
    with pytest.raises(SolitaireError, match="records=True"):
        ReplayWidget(evaluate("fortress-of-mercy", "greedy", [1]))


def test_next_lost_game_passes_the_wins_and_goes_round():
    cut_off = thrown_away().to_record() | {"end": "step limit"}
    widget = ReplayWidget(iter([thrown_away(), WON, WON.to_record(), cut_off, WON]))
    assert title(widget, "lost-game") == "Game 4 of 5: a given position, step limit after 2 moves"
    assert title(widget, "lost-game").startswith("Game 1 of 5")
    assert press(ReplayWidget([thrown_away(), WON]), "lost-game") == "Every other game was won."


def test_a_bad_record_is_named_and_can_be_passed():
    widget = ReplayWidget([WON, WON.to_record() | {"moves": ["draw"]}, thrown_away()])
    assert press(widget, "next-game").startswith("Move 1: ")
    assert title(widget, "next-game").startswith("Game 3 of 3")


def test_an_agents_name_stays_text_in_the_still_picture():
    still = ReplayWidget(WON.to_record() | {"agent": "<script>"})._still
    assert "&lt;script&gt; on" in still and "<script>" not in still


def test_every_game_is_reviewed_or_analysed_if_that_is_asked_for():
    widget = ReplayWidget([WON, thrown_away()], review=True)
    assert "lost the game" in press(widget, "next-game")
    games = [after(Game.from_deal("marie-rose", deal), "draw") for deal in (1, 2)]
    for analysis, has_curve in ((analyse, True), (analyse(games[0]), False)):
        widget = ReplayWidget(games, analysis=analysis, policy=lambda _: {})
        press(widget, "next-game")
        assert (widget.game.deal, bool(widget._view["curve"])) == (2, has_curve)


def test_a_won_game_offers_no_losing_move():
    assert ReplayWidget(WON)._view["buttons"] == []


def test_better_runs_the_solvers_win_and_played_goes_back_to_the_game(report):
    widget, found = ReplayWidget(report), report.reviews[10_051]
    press(widget, "better")
    assert widget._hindsight.better[0] == found.better
    assert (widget._view["replay"]["step"], arrow_words(widget)) == (0, ["wins"])
    widget.set_state({"_line_step": widget._view["replay"]["last"]})
    assert "52 of 52" in widget._view["description"]
    assert "solver's winning line, not in the game" in widget._view["stillNotice"]
    press(widget, "played")
    assert (widget.step, arrow_words(widget)) == (found.winnable_after, ["loses", "wins"])


def test_a_win_that_cannot_be_found_again_is_not_shown():
    widget = ReplayWidget(thrown_away(), review=Review("still winnable", winnable_after=2))
    assert "did not find that win again" in press(widget, "better")
    assert widget._view["replay"]["trait"] == "step"


@pytest.mark.parametrize("action", ["review", "next-game"], ids=["Stop", "Next game"])
def test_a_long_review_shows_its_progress_and_can_be_stopped(action):
    review(thrown_away())  # compiles the solver
    games = evaluate("marie-rose", "ppo-v0", [10_001], records=True).records * 2
    widget = ReplayWidget(games, max_seconds=600)
    widget._handle_custom_msg({"action": "review"}, [])
    assert widget._view["message"].endswith("s of at most 12,600.")
    assert "Stop" in labels(widget)
    thread = widget._search
    press(widget, action)
    assert "Find the losing move" in labels(widget) and not thread.is_alive()

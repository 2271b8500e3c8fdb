import functools
import json
import subprocess
import sys

import numpy as np
import pytest
from calibrate_analysis import logistic_regression, self_play, wins_lost

from solitaire_agents import Analysis, analyse, evaluate
from solitaire_agents.cli import main
from solitaire_agents.search.analysis import MARIE_ROSE, win_chance
from solitaire_env import Game, Rules, RulesError, SolitaireError, write_records


@functools.cache
def record_of(agent="greedy", deal=10_008):
    return evaluate("marie-rose", agent, [deal], records=True).records[0]


@functools.cache
def analysis_of(agent="greedy", deal=10_008):
    return analyse(record_of(agent, deal))


def after(moves, *more):
    record = record_of()
    return Game.from_record(record | {"moves": [*record["moves"][:moves], *more]})


def test_there_is_a_row_for_each_draw():
    draws = [n for n, move in enumerate(record_of()["moves"], 1) if move == "draw"]
    rows = analysis_of().rows
    assert [row["move_number"] for row in rows] == draws
    for row in rows:
        assert list(row) == ["move_number", "win_chance", "loss", "better"]
        assert 0 <= row["win_chance"] <= row["win_chance"] + row["loss"] <= 1
        assert bool(row["loss"]) == bool(row["better"])
    assert json.loads(json.dumps(rows)) == rows


def test_a_better_line_replays_from_the_start_of_its_turn_and_loses_nothing():
    rows = analysis_of().rows[:20]
    starts = [0, *(row["move_number"] for row in rows)]
    improved = [(start, row) for start, row in zip(starts, rows, strict=False) if row["loss"]]
    assert improved
    for start, row in improved:
        assert row["better"].index("draw") == len(row["better"]) - 1
        instead = analyse(after(start, *row["better"])).rows[-1]
        assert instead["loss"] == 0 and instead["win_chance"] >= row["win_chance"] + row["loss"]


def test_an_analysis_knows_its_game_with_or_without_its_fingerprint():
    games = [Game.from_deal("marie-rose", deal) for deal in (17, 10_001)]
    for game in games * 3:
        game.play("draw")
    others = [Game.from_deal(name, 17) for name in ("marie-rose", "fortress-of-mercy")]
    for game in games:
        analysis = analyse(game)
        for copy in (analysis, Analysis(json.loads(json.dumps(analysis.rows)))):
            assert [other for other in games + others if copy.is_of(other)] == [game]
    assert Analysis(analysis_of().rows).is_of(Game.from_record(record_of()))
    assert not analysis_of().is_of(after(len(record_of()["moves"]) - 1))


def test_mistakes_are_the_largest_losses_and_the_story_names_the_worst():
    analysis = analysis_of()
    losses = sorted((row["loss"] for row in analysis.rows if row["loss"]), reverse=True)
    assert 0 < len(analysis.mistakes) < len(losses)
    assert [row["loss"] for row in analysis.mistakes] == losses[: len(analysis.mistakes)]
    worst, story = analysis.mistakes[0], str(analysis)
    assert f"move {worst['move_number']} " in story and " ".join(worst["better"][:8]) in story
    assert "estimate" in story


def test_the_figures_are_those_of_search_v0_on_which_they_were_calibrated():
    record = record_of(deal=10_009)
    worst = analyse(record | {"moves": record["moves"][:80]}).mistakes[0]
    assert worst["move_number"] == 80
    assert (worst["win_chance"], worst["loss"]) == pytest.approx((0.211, 0.271), abs=0.002)


def test_search_makes_no_mistake():
    analysis = analysis_of("search-v0", 10_008)
    assert not analysis.mistakes and "No turn" in str(analysis)


def test_no_row_depends_on_the_order_of_unseen_cards():
    rows = analysis_of().rows[:12]
    for seed in range(3):
        reshuffled = after(rows[-1]["move_number"] - 1).determinize(seed)
        reshuffled.play("draw")  # another card than the one that the game drew
        assert analyse(reshuffled).rows == rows


def test_unfinished_games_and_games_from_a_position():
    rows = analysis_of().rows
    start, end = rows[4]["move_number"], rows[9]["move_number"]
    assert analyse(after(end - 1)).rows == rows[:9]
    game = Game.from_position("marie-rose", after(start).position())
    for move in record_of()["moves"][start:end]:
        game.play(move)
    renumbered = [row | {"move_number": row["move_number"] - start} for row in rows[5:10]]
    assert analyse(game).rows == renumbered


@pytest.mark.parametrize("head_start", [0, 120])
def test_a_game_with_no_draw_has_no_rows(head_start):
    analysis = analyse(Game.from_deal(Rules.named("marie-rose", head_start=head_start), 10_000))
    assert analysis.rows == analysis.mistakes == [] and "review" in str(analysis)


def test_a_safe_card_may_wait_in_the_tableau_but_not_under_the_next_draw():
    def last_row(place, *moves):
        position = after(0).position()
        position["stock"].remove("AS")
        (position["waste"] if place == "waste" else position["tableau"][0]).append("AS")
        game = Game.from_position("marie-rose", position)
        for move in (*moves, "draw"):
            game.play(move)
        return analyse(game).rows[-1]

    assert last_row("tableau")["win_chance"] == last_row("tableau", "t1-f")["win_chance"]
    assert last_row("waste")["win_chance"] < last_row("waste", "w-f")["win_chance"]


def test_a_hopeless_game_is_worth_less_than_the_networks_consolation():
    assert analysis_of(deal=10_003).rows[-1]["win_chance"] < 0.01
    for stock in (1, 48, 96):
        chances = [win_chance(logit, stock) for logit in np.linspace(-8, 12, 50)]
        assert chances == sorted(chances) and chances[-1] > 0.99


@pytest.mark.parametrize(
    "rules", ["fortress-of-mercy", "josephine", Rules.named("marie-rose", match="any")]
)
def test_other_rules_are_sent_to_review(rules, tmp_path, capsys):
    game = Game.from_deal(rules, 10_000)
    with pytest.raises(RulesError, match="review"):
        analyse(game)
    write_records(tmp_path / "games.jsonl", [record_of(), game])
    assert main(["analyse", str(tmp_path / "games.jsonl")]) == 2
    printed = capsys.readouterr()
    assert "review" in printed.err and not printed.out


def test_it_takes_a_game_or_a_record():
    with pytest.raises(SolitaireError, match="expected a Game"):
        analyse("games.jsonl")


def test_it_imports_no_torch():
    code = (
        "import sys, solitaire_agents, solitaire_env;"
        "game = solitaire_env.Game.from_deal('marie-rose', 10000); game.play('draw');"
        "assert solitaire_agents.analyse(game).rows and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_prints_the_story_or_json(tmp_path, capsys):
    path = tmp_path / "games.jsonl"
    write_records(path, [Game.from_deal("marie-rose", 7), record_of()])
    assert main(["analyse", str(path), "--deal", "10008"]) == 0
    title, _, story = capsys.readouterr().out.partition("\n")
    assert "deal 10008, played by greedy" in title and story == f"{analysis_of()}\n"
    assert main(["analyse", str(path), "--json"]) == 0
    empty, line = map(json.loads, capsys.readouterr().out.splitlines())
    assert (empty["format"], empty["deal"], empty["rows"]) == (1, 7, [])
    assert (line["rows"], line["mistakes"]) == (analysis_of().rows, analysis_of().mistakes)
    assert line["fingerprint"] == analysis_of().fingerprint


def test_the_plot_has_the_curve_and_the_mistakes(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    analysis = analysis_of()
    curve, marks = analysis.plot().axes[0].lines
    for line, rows in ((curve, analysis.rows), (marks, analysis.mistakes)):
        assert line.get_xydata().tolist() == [[r["move_number"], r["win_chance"]] for r in rows]

    path, picture = tmp_path / "games.jsonl", tmp_path / "curve.png"
    write_records(path, [Game.from_deal("marie-rose", 7), record_of()])
    assert main(["analyse", str(path), "--plot", str(picture)]) == 0
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert "first of 2" in capsys.readouterr().err
    assert main(["analyse", str(path), "--plot", str(path)]) == 2
    assert ".png" in capsys.readouterr().err


def test_the_calibration_script_fits_and_plays_out():
    terms = np.array([[1.0, 0]] * 4 + [[1.0, 1]] * 4)
    weights = logistic_regression(terms, np.array([1, 0, 0, 0, 1, 1, 1, 0]))
    assert weights == pytest.approx([-np.log(3), 2 * np.log(3)])
    [(logits, _)] = self_play(range(10_000, 10_001))
    assert len(logits) == MARIE_ROSE.stock_size
    first_turn = record_of()["moves"][: analysis_of().rows[0]["move_number"]]
    assert wins_lost(after(len(first_turn)), len(first_turn), first_turn, 3) == 0

"""Planners under `evaluate`: what they are given, and what they cannot learn from it."""

import io
import json
import pickle
import signal

import numpy as np
import pytest
from evaluation_players import GAME, RULES, Chance, Lookahead, first_legal, is_start_of

from solitaire_agents import Planner, PlayerError, compare, evaluate, make_dataset
from solitaire_agents.cli import main
from solitaire_env import Game, GameBatch, Rules
from solitaire_env.batch import fair_copy

WITH_STOCK = Rules(decks=1, piles=(3,) * 6, runs=True, head_start=16)


class FirstLegal:
    def __init__(self):
        self.calls = []

    def plan(self, games, ids):
        self.calls.append((games[:], ids.copy()))
        actions = games.masks().argmax(axis=1)
        games.rollout(0)  # the batch and the ids are its own
        ids[:] = 0
        return actions


def moves_of(report):
    return {record["deal"]: record["moves"] for record in report.records}


@pytest.mark.parametrize("rules", [RULES, WITH_STOCK], ids=["no stock", "stock"])
def test_its_masks_are_the_envs(rules):
    assert isinstance(FirstLegal(), Planner)
    reports = compare(rules, [FirstLegal(), first_legal], "0:30", records=True).reports
    assert moves_of(reports["FirstLegal"]) == moves_of(reports["first_legal"])
    assert reports["FirstLegal"].illegal_actions == 0


def test_batch_size_workers_and_order_change_no_game_and_the_seed_does():
    def played(deals=range(8), **options):
        return moves_of(evaluate(WITH_STOCK, Lookahead(), deals, records=True, **options))

    assert played() == played(batch_size=1) == played(range(7, -1, -1), batch_size=3, workers=2)
    assert played() != played(seed=1)


def test_an_id_follows_one_game_and_never_comes_again():
    planner = FirstLegal()
    reports = [evaluate(RULES, planner, "0:12", batch_size=5) for _ in range(2)]
    last = {}
    for games, ids in planner.calls:
        for row, game_id in enumerate(ids.tolist()):
            if game_id in last:
                assert (last[game_id].observe() == games[row].observe()).all()
            last[game_id] = games[row]
            last[game_id].step(games[row].masks().argmax(axis=1))
    assert len(last) == sum(report.games for report in reports) == 24


def test_the_order_of_the_rows_does_not_follow_the_deals():
    first_rows = []
    for deals in (range(20), range(19, -1, -1)):
        planner = FirstLegal()
        evaluate(RULES, planner, deals, max_episode_steps=1)
        first_rows.append(planner.calls[0][0].observe())
    assert (first_rows[0] == first_rows[1]).all()


def test_no_byte_of_the_batch_depends_on_the_deal_or_the_stock():
    dealt = Game.from_deal("marie-rose", 12345)
    for _ in range(8):
        dealt.play(dealt.legal_moves[-1])
    twins = [GameBatch.from_games([game]) for game in (dealt, dealt.determinize(1))]
    assert len({pickle.dumps(fair_copy(games, 0)) for games in twins}) == 1

    # With nothing dealt face up, deals differ only in their stocks and their numbers.
    planner = FirstLegal()
    evaluate(Rules(1, (0, 0)), planner, range(4), batch_size=1, max_episode_steps=1)
    assert len({pickle.dumps(games) for games, _ in planner.calls}) == 1


@pytest.mark.parametrize(
    ("answer", "said"),
    [(lambda: 1 / 0, "raised ZeroDivisionError"), (lambda: np.zeros((2, 2), int), "shape")],
)
def test_a_failure_names_its_deal_and_keeps_the_finished_games(answer, said):
    class Failing(FirstLegal):
        def plan(self, games, ids):
            return answer() if is_start_of(5, games.observe()).any() else super().plan(games, ids)

    with pytest.raises(PlayerError, match=f"on deal 5, move 1, Failing .*{said}") as caught:
        evaluate(RULES, Failing(), "0:9", batch_size=4)
    assert [row["deal"] for row in caught.value.report.rows] == [0, 1, 2, 3]


def test_an_agent_may_have_a_helper_named_plan():
    class Planning(Chance):
        def plan(self, game, depth):
            raise AssertionError

    assert evaluate(RULES, Planning(), "0:2").games == 2


def test_the_commands_take_a_planner(capsys, monkeypatch):
    agent = "--agent=evaluation_players:Lookahead"
    assert main(["evaluate", *GAME, agent, "--deals=0:4", "--workers=1", "--json"]) == 0
    report = evaluate(RULES, Lookahead(), "0:4", records=True)
    assert json.loads(capsys.readouterr().out)["mean_cards_home"] == report.mean_cards_home
    monkeypatch.setattr("sys.stdin", io.StringIO("hint\n"))
    assert main(["play", *GAME, agent, "--deal=0"]) == 0
    assert f"suggests {moves_of(report)[0][0]}." in capsys.readouterr().out


def test_a_dataset_takes_a_planner(tmp_path):
    pytest.importorskip("minari")
    dataset = make_dataset(RULES, FirstLegal(), "10000:10003", out=tmp_path)
    rows = evaluate(RULES, first_legal, "10000:10003").rows
    assert [len(episode.actions) for episode in dataset] == [row["moves"] for row in rows]


def test_ctrl_c_keeps_the_games_of_a_batch_that_had_finished(tmp_path, monkeypatch):
    class Interrupted(FirstLegal):
        def plan(self, games, ids):
            if len(games) <= 4:
                signal.raise_signal(signal.SIGTERM)
            return super().plan(games, ids)

    monkeypatch.setattr("evaluation_players.interrupted", Interrupted(), raising=False)
    out, agent = tmp_path / "rows.json", "--agent=evaluation_players:interrupted"
    assert main(["evaluate", *GAME, agent, "--deals=0:9", "--workers=1", f"--out={out}"]) == 143
    lengths = sorted(row["moves"] for row in evaluate(RULES, first_legal, "0:9").rows)
    kept = sorted(row["moves"] for row in json.loads(out.read_text()))
    assert kept == [moves for moves in lengths if moves <= lengths[4]]

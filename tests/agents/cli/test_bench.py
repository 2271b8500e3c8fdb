"""That the benchmark runs and counts correctly. Nothing here is about how fast anything is."""

import json

import numpy as np
import pytest

from solitaire_agents.cli import bench_loops as loops
from solitaire_agents.cli import bench_measures as measures
from solitaire_agents.cli import main
from solitaire_env.batch import GameBatch

BRIEF = ["--rounds=3", "--seconds=0.001"]


def results_of(part, capsys):
    assert main(["bench", f"--part={part}", "--json", *BRIEF]) == 0
    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for result in results:
        if "ratio" in result:
            assert result["ratio"] == pytest.approx(result["value"] / result["against_value"])
    return results


def test_every_ratio_follows_from_the_speeds_that_are_printed(capsys):
    results = results_of("steps", capsys)
    assert [result["game"] for result in results] == [
        *["fortress-of-mercy"] * 5, *["marie-rose"] * 5, *["CartPole"] * 2
    ]  # fmt: skip
    peers = [each["against_value"] for each in results if each.get("against") == measures.PEER]
    assert peers == peers[:1] * 10 and bool(peers) == measures.has_peer()
    for flat, graph in (results[1:5:3], results[6:10:3]):
        assert graph["against_value"] == flat["value"]


@pytest.mark.heavy
def test_batches_are_held_against_the_vector_env(capsys):
    results = results_of("batch", capsys)
    assert [result["against"] for result in results] == ["1,024 rows"] * 16
    for what in ("keys", "concatenate", "assignment"):
        assert {f"{what}, 1,024 rows", f"{what}, 10,240 rows"} <= {each["what"] for each in results}


def test_no_game_of_a_counted_rollout_can_end_early():
    games = GameBatch.from_deals("marie-rose", range(500))
    games.rollout(0, games.rules.stock_size - 1)
    assert not games.end.any()


def test_it_prints_a_table(capsys):
    assert main(["bench", "--part=memory", *BRIEF]) == 0
    assert capsys.readouterr().out.count("memory a row") == 2


def test_resets_are_not_counted_as_steps():
    assert loops._moves(np.array([True, False, False]), np.array([False, True, False])) == 1


def test_an_unknown_part_is_refused(capsys):
    assert main(["bench", "--part=speed"]) == 2
    assert "steps, batch" in capsys.readouterr().err

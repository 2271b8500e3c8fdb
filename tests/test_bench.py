"""That the benchmark runs and counts correctly. Nothing here is about how fast anything is."""

import json

import numpy as np
import pytest

from solitaire_agents.bench import loops, measures
from solitaire_agents.cli import main

BRIEF = ["--rounds=1", "--seconds=0.001"]


def test_it_reports_both_games_and_a_ratio_where_there_is_a_peer(capsys):
    assert main(["bench", "--part=steps", "--json", *BRIEF]) == 0
    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [result["game"] for result in results] == [
        *["fortress-of-mercy"] * 3, *["marie-rose"] * 3, *["CartPole"] * 2
    ]  # fmt: skip
    for result in results:
        assert ("ratio" in result) == measures.has_peer()
        if measures.has_peer():
            assert result["ratio"] == pytest.approx(result["value"] / result["against_value"])


def test_it_prints_a_table(capsys):
    assert main(["bench", "--part=memory", *BRIEF]) == 0
    assert capsys.readouterr().out.count("memory a row") == 2


def test_resets_are_not_counted_as_steps():
    assert loops._moves(np.array([True, False, False]), np.array([False, True, False])) == 1


def test_an_unknown_part_is_refused(capsys):
    assert main(["bench", "--part=speed"]) == 2
    assert "steps, start" in capsys.readouterr().err

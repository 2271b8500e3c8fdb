"""`solitaire evaluate`."""

import csv
import json

import evaluation_players
import pytest
from evaluation_players import GAME, RULES, Chance, first_legal, last_legal

from solitaire_agents import compare, evaluate
from solitaire_agents.cli import main
from solitaire_env import Game, read_records


def run(capsys, agents, *options, workers=1):
    agents = [word for name in agents for word in ("--agent", f"evaluation_players:{name}")]
    status = main(["evaluate", *GAME, *agents, "--workers", str(workers), *map(str, options)])
    return status, *capsys.readouterr()


def test_json_is_a_line_an_agent_whatever_the_players_print(capsys):
    status, out, err = run(capsys, ["last_legal", "chatty"], "--deals", "0:30", "--json")
    worse, better = map(json.loads, out.splitlines())
    expected = compare(RULES, [last_legal, first_legal], "0:30")
    assert status == 0
    assert "thinking" in err
    for line, report in zip((worse, better), expected.reports.values(), strict=True):
        assert (line["games"], line["wins"], line["win_rate"]) == (30, report.wins, report.win_rate)
        assert line["interval"] == list(report.interval)
    assert worse["pairs"] == []
    assert better["pairs"][0]["p_value"] == expected.pairs[0].p_value
    assert better["pairs"][0]["second"] == worse["agent"]


def test_the_default_deals_are_the_first_thousand_of_validation(capsys):
    _, out, _ = run(capsys, ["first_legal"], "--json")
    assert (json.loads(out)["deals"], json.loads(out)["games"]) == ("10000:11000", 1000)


def test_it_writes_rows_and_records_and_prints_a_table(capsys, tmp_path):
    rows, records = tmp_path / "new" / "rows.csv", tmp_path / "games.jsonl"
    status, out, err = run(
        capsys, ["chance"], "--deals", "0:9", "--out", rows, "--records", records
    )
    assert (status, err) == (0, "")
    assert f"{evaluate(RULES, Chance(), '0:9').wins}/9" in out
    with rows.open(newline="") as file:
        homes = [int(row["cards_home"]) for row in csv.DictReader(file)]
    games = [Game.from_record(record) for record in read_records(records)]
    assert [(game.deal, game.cards_home) for game in games] == list(enumerate(homes))


def test_a_player_that_cannot_be_pickled_is_loaded_by_each_worker(capsys):
    status, out, err = run(capsys, ["locked"], "--deals", "0:20", "--json", workers=2)
    assert (status, err) == (0, "")
    assert json.loads(out)["mean_cards_home"] == evaluate(RULES, Chance(), "0:20").mean_cards_home


def test_a_failing_agent_gets_one_line_and_finished_games_are_kept(capsys, tmp_path):
    records = tmp_path / "games.jsonl"
    status, out, err = run(capsys, ["failing", "chance"], "--deals", "0:9", "--records", records)
    assert (status, err.count("\n")) == (2, 1)
    assert "on deal 5, move 1, evaluation_players:failing raised KeyError" in err
    assert "stopped after 5 of 9 games" in out
    assert [record["deal"] for record in read_records(records)] == [*range(5), *range(9)]


def test_ctrl_c_keeps_finished_games(capsys, tmp_path, monkeypatch):
    class Interrupted(Chance):
        games = 0

        def start(self, rules, rng):
            self.games += 1
            if self.games == 3:
                raise KeyboardInterrupt
            return super().start(rules, rng)

    monkeypatch.setattr(evaluation_players, "interrupted", Interrupted(), raising=False)
    status, out, _ = run(capsys, ["interrupted"], "--json", "--out", tmp_path / "rows.json")
    assert (status, json.loads(out)["complete"]) == (130, False)
    assert len(json.loads((tmp_path / "rows.json").read_text())) == 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--deals", "9:3"], "empty"),
        (["--deals", "some"], "A:B"),
        (["--out", "rows.xls"], ".csv"),
        (["--records", "."], "directory"),
        (["--records", "file/games.jsonl"], "Not a directory"),
        (["--out", "a.jsonl", "--records", "a.jsonl"], "same file"),
        (["--plot", "plot.doc"], "plots"),
        (["--batch-size", "0"], "batch_size"),
        (["--agent", "nobody"], "nobody"),
    ],
)
def test_bad_input_is_refused_before_any_game(capsys, tmp_path, monkeypatch, options, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    status, out, err = run(capsys, ["chatty"], *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert said in err

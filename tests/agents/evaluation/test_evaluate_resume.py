"""`solitaire evaluate --out` takes over the games that its file holds."""

import csv
import json
import shutil

import evaluation_players
import pytest
from evaluation_players import GAME, RULES, Chance
from stored_samples import EASY_WORDS, STORED

from solitaire_agents import registry
from solitaire_agents.cli import main
from solitaire_agents.storage.locks import sole_writer
from solitaire_env import Encoding, Game, read_records

STARTS = {Encoding(RULES).observe(Game.from_deal(RULES, deal)).tobytes(): deal for deal in range(6)}


@pytest.fixture
def played(monkeypatch):
    """The deals that the agent `counted` is given."""
    deals = []

    class Counted(Chance):
        def start(self, rules, rng):
            act, begun = super().start(rules, rng), []

            def noting(observation, mask):
                if not begun:
                    begun.append(deals.append(STARTS[observation.tobytes()]))
                return act(observation, mask)

            return noting

    monkeypatch.setattr(evaluation_players, "counted", Counted(), raising=False)
    return deals


def run(capsys, *options, agent="evaluation_players:counted", deals="0:4"):
    words = [*GAME, "--agent", agent, "--deals", deals, "--workers", 1, "--json", *options]
    status = main(["evaluate", *map(str, words)])
    out, err = capsys.readouterr()
    assert status == 0, err
    return [json.loads(line) | {"seconds_per_game": 0} for line in out.splitlines()], err


def rows_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        read = {".csv": csv.DictReader, ".json": json.load}.get(path.suffix)
        rows = read(file) if read else map(json.loads, file)
        return [row | {"seconds": 0} for row in rows]


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl"])
def test_a_resumed_run_equals_an_unbroken_one(capsys, tmp_path, played, suffix):
    def into(name, deals):
        files = ["--out", tmp_path / f"{name}{suffix}", "--records", tmp_path / f"{name}.txt"]
        return run(capsys, *files, "--review", "--review-states", 2000, deals=deals)

    whole, _ = into("whole", "0:6")
    into("parts", "1:4")
    played.clear()
    summary, err = into("parts", "0:6")
    assert (played, summary) == ([0, 4, 5], whole)
    assert "has 3 of the games already" in err
    assert rows_in(tmp_path / f"parts{suffix}") == rows_in(tmp_path / f"whole{suffix}")
    assert read_records(tmp_path / "parts.txt") == read_records(tmp_path / "whole.txt")
    assert len(list(tmp_path.iterdir())) == 4


# Each takes the file's opening (a header, a bracket or nothing) and its four lines.
DAMAGE = {
    "a torn line": (lambda top, a, b, c, d: top + a + b + c[:30], [2, 3]),
    "a torn last cell": (lambda top, a, b, c, d: top + a + b + c[:-8], [2, 3]),
    "zeros at the end": (lambda top, a, b, c, d: top + a + b[:30] + bytes(4096), [1, 2, 3]),
    "a hole": (lambda top, a, b, c, d: top + a + b[:30] + bytes(512) + c[60:] + d, [1, 2]),
    "joined": (lambda top, a, b, c, d: top + c + d + top + a + b + c, []),
    "joined to a torn line": (lambda top, a, b, c, d: top + a + b[:30] + top + c + d, [1]),
    "joined with no newline": (lambda top, a, b, c, d: top + a + b.strip() + top + c + d, []),
    "two encodings": (
        lambda top, a, b, c, d: top + a + (top + d).decode().encode("utf-16"),
        [1, 2],
    ),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl"])
def test_it_resumes_whatever_a_power_cut_or_joining_leaves(capsys, tmp_path, played, suffix, kind):
    out, (damage, lost) = tmp_path / f"rows{suffix}", DAMAGE[kind]
    summary, rows = run(capsys, "--out", out)[0], rows_in(out)
    lines = [b""] * (suffix == ".jsonl") + out.read_bytes().splitlines(keepends=True)
    out.write_bytes(damage(*lines[:5]))
    played.clear()
    assert (run(capsys, "--out", out)[0], played, rows_in(out)) == (summary, lost, rows)


def test_it_resumes_from_what_a_spreadsheet_saved(capsys, tmp_path, played):
    out = tmp_path / "rows.csv"
    summary = run(capsys, "--out", out)[0]
    out.write_text(out.read_text().replace(",", ";").replace(".", ","), "utf-8-sig")
    played.clear()
    assert (run(capsys, "--out", out)[0], played) == (summary, [])


@pytest.mark.parametrize(
    "change",
    [["--seed", 1], ["--max-episode-steps", 9], ["--rule", "runs_to_empty=true"], ["--review"]],
)
def test_games_of_other_settings_are_set_aside(capsys, tmp_path, played, change):
    out = tmp_path / "rows.csv"
    run(capsys, "--out", out, deals="0:2")
    before = out.read_bytes()
    played.clear()
    _, err = run(capsys, "--out", out, *change, deals="0:2")
    assert (played, len(rows_in(out))) == ([0, 1], 2)
    assert (tmp_path / "rows.csv.bak").read_bytes() == before
    assert "rows.csv.bak" in err


@pytest.mark.parametrize("content", [b"\x89my notes", (STORED / "rows-1.csv").read_bytes()])
def test_any_other_file_is_set_aside(capsys, tmp_path, played, content):
    (tmp_path / "rows.csv").write_bytes(content)
    run(capsys, "--out", tmp_path / "rows.csv")
    assert (played, (tmp_path / "rows.csv.bak").read_bytes()) == ([0, 1, 2, 3], content)


def test_a_game_with_no_record_is_played_again_when_records_are_wanted(capsys, tmp_path, played):
    run(capsys, "--out", tmp_path / "rows.csv")
    run(capsys, "--out", tmp_path / "rows.csv", "--records", tmp_path / "games.jsonl")
    assert (len(played), len(read_records(tmp_path / "games.jsonl"))) == (8, 4)


def test_retrained_weights_start_again(capsys, tmp_path):
    out, model = tmp_path / "rows.csv", tmp_path / "model.npz"
    shipped = STORED.parents[1] / "agents" / "solitaire_agents" / "weights"
    resumed = []
    for name in ("mlp-v0", "mlp-v0", "ppo-v0"):
        model.write_bytes((shipped / name / "fortress-of-mercy.npz").read_bytes())
        resumed.append("already" in run(capsys, "--out", out, agent=model)[1])
    assert resumed == [False, True, False]


def test_two_runs_cannot_share_a_file(capsys, tmp_path):
    with sole_writer(tmp_path / "rows.csv", ""):
        assert main(["evaluate", *GAME, "--agent=random", f"--out={tmp_path}/rows.csv"]) == 2
    assert "another run" in capsys.readouterr().err


@pytest.fixture
def first_release(tmp_path):
    """Rows and records that release 0.1.0 wrote, of greedy, mlp-v0 and a run's weights."""
    shutil.copytree(STORED / "resumable-1", tmp_path, dirs_exist_ok=True)
    agents = [f"--agent={agent}" for agent in ("greedy", "mlp", STORED / "run-1")]
    files = [f"--out={tmp_path}/rows.csv", f"--records={tmp_path}/games.jsonl"]
    return ["evaluate", *EASY_WORDS, *agents, *files, "--deals=10000:10004"]


def test_the_first_releases_files_resume(capsys, first_release):
    for games in (9, 12):
        assert main(first_release) == 0
        assert f"has {games} of the games already" in capsys.readouterr().err


def test_they_do_not_for_an_agent_that_now_plays_otherwise(capsys, monkeypatch, first_release):
    class Edited(registry.Random):
        name = "greedy"

    monkeypatch.setitem(registry.AGENTS, "greedy", Edited)
    assert main(first_release) == 0
    assert "has 6 of the games already" in capsys.readouterr().err


def test_no_earlier_version_of_any_output_is_lost(capsys, tmp_path):
    pytest.importorskip("matplotlib")
    names = {"--out": "rows.csv", "--records": "games.jsonl", "--plot": "plot.png"}
    files, versions = [f"{flag}={tmp_path / name}" for flag, name in names.items()], set()
    for seed, deals in ((0, "0:6"), (1, "0:2"), (2, "0:3")):
        run(capsys, *files, "--seed", seed, agent="random", deals=deals)
        versions |= {(tmp_path / name).read_bytes() for name in names.values()}
    assert {file.read_bytes() for file in tmp_path.iterdir()} == versions
    assert len(versions) == 9


EDITS = {
    "a column": lambda text: text.replace("\n", ",mine\n"),
    "a note": lambda text: f"{text}my note\n",
    "a changed cell": lambda text: text.replace(",random,", ",mine,"),
    "a game of other deals": lambda text: text + text.splitlines()[1].replace(",0,0,", ",0,9,", 1),
}


@pytest.mark.parametrize("edit", EDITS)
def test_what_a_user_added_is_backed_up_and_the_games_resume(capsys, tmp_path, edit):
    out = tmp_path / "rows.csv"
    run(capsys, "--out", out, agent="random")
    out.write_text(edited := EDITS[edit](out.read_text()))
    assert "has 4 of the games" in run(capsys, "--out", out, agent="random")[1]
    assert (tmp_path / "rows.csv.bak").read_text() == edited


def test_what_is_added_during_a_run_is_backed_up_too(capsys, tmp_path, monkeypatch):
    out = tmp_path / "rows.csv"

    class Meanwhile(Chance):
        def start(self, rules, rng):
            if out.exists():
                out.write_text("my note")
            return super().start(rules, rng)

    monkeypatch.setattr(evaluation_players, "meanwhile", Meanwhile(), raising=False)
    run(capsys, "--out", out, agent="evaluation_players:meanwhile")
    assert ((tmp_path / "rows.csv.bak").read_text(), len(rows_in(out))) == ("my note", 4)


def test_an_agent_resumes_whichever_others_are_added(capsys, tmp_path):
    run(capsys, "--out", tmp_path / "rows.csv", agent="mlp")
    err = run(capsys, "--out", tmp_path / "rows.csv", "--agent=mlp", agent="random")[1]
    assert "has 4 of the games" in err and ".bak" not in err

"""Files of results: what is refused, what `--resume` keeps, and what `--overwrite` replaces."""

import csv
import json
import shutil

import evaluation_players
import pytest
from evaluation_players import GAME, RULES, Chance, first_legal
from stored_samples import EASY_WORDS, STORED

from solitaire_agents import compare, evaluate
from solitaire_agents.cli import main
from solitaire_agents.storage.locks import sole_writer
from solitaire_agents.storage.weights import SHIPPED
from solitaire_env import Encoding, Game, SolitaireError, read_records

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


def command(*options, agent="evaluation_players:counted", deals="0:4"):
    words = [*GAME, "--agent", agent, "--deals", deals, "--workers", 1, "--json", *options]
    return main(["evaluate", *map(str, words)])


def run(capsys, *options, **keywords):
    status = command("--resume", *options, **keywords)
    out, err = capsys.readouterr()
    assert status == 0, err
    return [json.loads(line) | {"seconds_per_game": 0} for line in out.splitlines()], err


def refusal(capsys, folder, *options, **keywords):
    """The message of a command that fails, and changes no file."""
    before = {file: file.read_bytes() for file in folder.iterdir()}
    status, (out, err) = command(*options, **keywords), capsys.readouterr()
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    return err


def rows_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        read = {".csv": csv.DictReader, ".json": json.load}.get(path.suffix)
        rows = read(file) if read else map(json.loads, file)
        return sorted((row | {"seconds": 0} for row in rows), key=lambda row: int(row["deal"]))


@pytest.mark.parametrize("flag", ["--out", "--records"])
def test_a_file_that_holds_anything_needs_one_of_the_two_flags(capsys, tmp_path, played, flag):
    file = tmp_path / "file.jsonl"
    file.write_text("precious")
    said = refusal(capsys, tmp_path, flag, file)
    assert "--resume" in said and "--overwrite" in said and not played
    assert "nobody" in refusal(capsys, tmp_path, flag, file, "--overwrite", agent="nobody")
    assert command(flag, file, "--overwrite") == 0
    assert (len(rows_in(file)), list(tmp_path.iterdir())) == (4, [file])
    file.write_text("")
    assert command(flag, file) == 0


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl"])
def test_a_resumed_run_equals_an_unbroken_one(capsys, tmp_path, played, suffix):
    def into(name, deals):
        files = ["--out", tmp_path / f"{name}{suffix}", "--records", tmp_path / f"{name}-2.jsonl"]
        return run(capsys, *files, "--review", "--review-states", 2000, deals=deals)

    whole, _ = into("whole", "0:6")
    into("parts", "1:4")
    played.clear()
    summary, err = into("parts", "0:6")
    assert (played, summary) == ([0, 4, 5], whole)
    assert "has 3 of the games already" in err
    for ending in (suffix, "-2.jsonl"):
        assert rows_in(tmp_path / f"parts{ending}") == rows_in(tmp_path / f"whole{ending}")
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("name", ["rows.csv", "rows.json", "rows.jsonl", "records"])
def test_a_file_cut_at_any_place_resumes(tmp_path, played, name):
    path = tmp_path / name
    files = {"records" if name == "records" else "out": path, "resume": True}
    player, short = evaluation_players.counted, {"max_episode_steps": 2, "seed": 123}
    evaluate(RULES, player, "0:2", **files, **short)
    whole, rows = path.read_bytes(), rows_in(path)
    ends = [place for place, byte in enumerate(whole) if byte == ord("\n")]
    for size in {1, 3, 9, 60, *(end + more for end in ends for more in (-16, -3, 0, 1, 2))}:
        path.write_bytes(whole[: max(0, size)])
        played.clear()
        assert evaluate(RULES, player, "0:2", **files, **short).games == 2
        assert rows_in(path) == rows
        assert len(played) == 2 - whole_games(whole[: max(0, size)])


def whole_games(data):
    """A game is whole once its last cell is."""
    return data.count(b'"none"}') + data.count(b",none")


def test_it_keeps_the_games_of_other_agents_and_deals_as_they_are(capsys, tmp_path):
    out = tmp_path / "rows.csv"
    run(capsys, "--out", out, "--seed=5", agent="random", deals="7:9")
    run(capsys, "--out", out, agent="greedy", deals="2:6")
    before = out.read_bytes()
    [summary], err = run(capsys, "--out", out, agent="greedy")
    assert (summary["games"], "has 2 of the games" in err) == (4, True)
    assert out.read_bytes().startswith(before) and len(rows_in(out)) == 8


SAVED_AGAIN = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").encode("utf-8-sig"),
    "UTF-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "spaces and capitals": lambda text: (
        text.replace(",", ", ").replace("format", "Format").encode()
    ),
    "pandas's floats": lambda text: text.replace(",0,", ",0.0,").encode(),
    "no last newline": lambda text: text.strip().encode(),
    "empty rows": lambda text: (text + ",,,\n\n").encode(),
    "joined to itself": lambda text: (text * 2).encode(),
}


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_it_resumes_from_a_file_that_was_saved_again(capsys, tmp_path, played, how):
    out = tmp_path / "rows.csv"
    summary = run(capsys, "--out", tmp_path / "whole.csv", deals="0:5")[0]
    run(capsys, "--out", out)
    out.write_bytes(SAVED_AGAIN[how](out.read_text()))
    played.clear()
    for _ in range(2):
        assert (run(capsys, "--out", out, deals="0:5")[0], played) == (summary, [4])


def test_a_column_that_the_user_added_is_kept(capsys, tmp_path, played):
    out = tmp_path / "rows.csv"
    run(capsys, "--out", out, deals="0:2")
    out.write_text(out.read_text().replace("\n", ",=mine\n"))
    run(capsys, "--out", out)
    assert [row["=mine"] for row in rows_in(out)] == ["=mine", "=mine", "", ""]


@pytest.mark.parametrize("flag", ["--out", "--records"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("--seed=1", "had seed 0, and this run has 1"),
        ("--max-episode-steps=9", "had step limit"),
        ("--rule=runs_to_empty=true", "had rules"),
    ],
)
def test_games_of_other_settings_are_refused(capsys, tmp_path, played, flag, change, said):
    run(capsys, flag, tmp_path / "file.jsonl", deals="0:2")
    with (tmp_path / "file.jsonl").open("a") as file:
        file.write('{"format": 1, "ru')
    assert said in refusal(capsys, tmp_path, flag, tmp_path / "file.jsonl", "--resume", change)


def test_retrained_weights_are_refused(capsys, tmp_path):
    out, model = tmp_path / "rows.csv", tmp_path / "model.npz"
    shutil.copy(SHIPPED / "mlp-v0" / "fortress-of-mercy.npz", model)
    assert ["already" in run(capsys, "--out", out, agent=model)[1] for _ in "12"] == [False, True]
    shutil.copy(SHIPPED / "ppo-v0" / "fortress-of-mercy.npz", model)
    assert "had weights" in refusal(capsys, tmp_path, "--out", out, "--resume", agent=model)


def test_another_built_in_under_the_same_name_is_refused(tmp_path):
    compare(RULES, {"=mine": "greedy"}, "0:2", out=tmp_path / "rows.csv")
    with pytest.raises(SolitaireError, match="=mine had weights"):
        compare(RULES, {"=mine": "random"}, "0:2", out=tmp_path / "rows.csv", resume=True)


DAMAGE = {
    "other text": (lambda top, a, b: "precious", "not the header"),
    "a note": (lambda top, a, b: top + a + "my note\n" + b, "line 3 has 1 cells"),
    "a bad cell": (lambda top, a, b: top + a + b.replace(",0,1,", ",0,one,", 1), "deal one"),
    "a newer format": (lambda top, a, b: top + a + "9" + b, "upgrade"),
    "two results": (lambda top, a, b: top + a + b.replace(",0,1,", ",0,0,", 1), "two games"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_file_is_refused(capsys, tmp_path, played, kind):
    out, (damage, said) = tmp_path / "rows.csv", DAMAGE[kind]
    run(capsys, "--out", out, deals="0:2")
    out.write_text(damage(*out.read_text().splitlines(keepends=True)))
    assert said in refusal(capsys, tmp_path, "--out", out, "--resume")


def test_the_two_files_are_not_taken_for_each_other(capsys, tmp_path, played):
    rows, games = tmp_path / "rows.jsonl", tmp_path / "games.jsonl"
    run(capsys, "--out", rows, "--records", games)
    assert "not a file of rows" in refusal(capsys, tmp_path, "--out", games, "--resume")
    assert "not a file of games" in refusal(capsys, tmp_path, "--records", rows, "--resume")


def test_missing_rows_are_made_from_the_records(capsys, tmp_path, played):
    files = "--out", tmp_path / "rows.csv", "--records", tmp_path / "games.jsonl"
    summary, rows = run(capsys, *files)[0], rows_in(files[1])
    files[1].unlink()
    played.clear()
    for _ in range(2):
        assert (run(capsys, *files)[0], rows_in(files[1]), played) == (summary, rows, [])


def test_a_review_is_made_from_a_stored_record(capsys, tmp_path, played):
    files = "--out", tmp_path / "rows.csv", "--records", tmp_path / "games.jsonl"
    review = "--review", "--review-states=2000"
    summary = run(capsys, "--out", tmp_path / "whole.csv", *review)[0]
    run(capsys, *files)
    played.clear()
    assert (run(capsys, *files, *review)[0], played) == (summary, [])
    assert rows_in(files[1]) == rows_in(tmp_path / "whole.csv")


def test_a_game_played_again_for_its_record_has_one_row_that_agrees(tmp_path):
    out, games = tmp_path / "rows.csv", tmp_path / "games.jsonl"
    compare(RULES, {"mine": Chance()}, "0:4", out=out)
    compare(RULES, {"mine": first_legal}, "0:4", out=out, records=games, resume=True)
    moves = [len(record["moves"]) for record in read_records(games)]
    assert [int(row["moves"]) for row in rows_in(out)] == moves


@pytest.mark.parametrize("flag", ["--out", "--records"])
def test_two_runs_cannot_share_a_file(capsys, tmp_path, flag):
    with sole_writer(tmp_path / "file.jsonl", ""):
        said = refusal(capsys, tmp_path, flag, tmp_path / "file.jsonl", agent="random")
    assert "another run" in said


def test_a_batchs_games_are_on_disk_while_it_plays_and_in_order_at_the_end(tmp_path):
    out, counts = tmp_path / "rows.json", []

    def watching(observations, masks):
        counts.append(len(masks) + (len(json.loads(out.read_text())) if out.exists() else 0))
        return first_legal(observations, masks)

    evaluate(RULES, watching, deals := [5, 9, 2, 7, 1, 3], out=out)
    assert set(counts) == {6}
    assert [row["deal"] for row in json.loads(out.read_text())] == deals


@pytest.mark.parametrize("records", [True, False])
def test_the_first_releases_files_resume_with_their_own_settings(capsys, tmp_path, records):
    """It wrote these of greedy, mlp-v0 and a run's weights."""
    shutil.copytree(STORED / "resumable-1", tmp_path, dirs_exist_ok=True)
    agents = [f"--agent={agent}" for agent in ("greedy", "mlp", STORED / "run-1")]
    files = [f"--out={tmp_path}/rows.csv", *[f"--records={tmp_path}/games.jsonl"] * records]
    words = ["evaluate", *EASY_WORDS, *agents, *files, "--deals=10000:10004", "--resume"]
    assert main([*words, "--seed=1"]) == 2
    assert "another seed" in capsys.readouterr().err
    for games in (9, 12):
        assert main([*words, "--workers=1"]) == 0
        assert f"has {games} of the games already" in capsys.readouterr().err


def test_rows_that_were_saved_without_settings_resume(capsys, tmp_path):
    out = shutil.copy(STORED / "rows-1.csv", tmp_path)
    words = ["evaluate", *EASY_WORDS, "--agent=greedy", f"--out={out}", "--deals=10000:10002"]
    assert main([*words, "--resume", "--max-episode-steps=5"]) == 2
    assert main([*words, "--resume"]) == 0
    assert "has 2 of the games already" in capsys.readouterr().err


def test_a_plot_is_simply_replaced(capsys, tmp_path):
    pytest.importorskip("matplotlib")
    (plot := tmp_path / "plot.svg").write_text("old")
    assert command("--plot", plot, agent="random") == 0
    assert (list(tmp_path.iterdir()), "<svg" in plot.read_text()) == ([plot], True)

"""`solitaire solve` and `solitaire review`."""

import errno
import json
import os

import pytest
from evaluation_players import last_legal

from solitaire_agents import evaluate, solve_deals, solving
from solitaire_agents.cli import main
from solitaire_agents.cli.options import assignments
from solitaire_agents.evaluation.statistics import wilson_interval
from solitaire_agents.storage.results import ResultFile
from solitaire_env import Game, Rules, SolitaireError, read_records, review, solve, write_records

# Small games, of which some can be won and some cannot.
GAME = ["fortress", "--rule", "piles=8,8,8,8", "--rule", "head_start=32"]
RULES = Rules.named("fortress", piles=(8, 8, 8, 8), head_start=32)


def run(capsys, *options, game=GAME, workers=1):
    status = main(["solve", *game, "--workers", str(workers), *map(str, options)])
    return status, *capsys.readouterr()


def untimed(text):
    return [json.loads(line) | {"seconds": None} for line in text.splitlines()]


@pytest.fixture
def solved(monkeypatch):
    """The deals that the solver is given."""
    deals, solve_game = [], solving.solve_game

    def counting(game, limits):
        deals.append(game.deal)
        return solve_game(game, limits)

    monkeypatch.setattr(solving, "solve_game", counting)
    return deals


def test_a_range_gives_a_line_a_deal_in_order_on_any_number_of_workers(capsys, tmp_path):
    out = tmp_path / "verdicts.jsonl"
    status, printed, err = run(capsys, "--deals", "0:30", "--json", "--out", out, workers=2)
    assert (status, err, out.read_text()) == (0, "", printed)
    assert untimed(printed) == untimed(run(capsys, "--deals", "0:30", "--json")[1])
    records = read_records(out)
    assert {record["verdict"] for record in records} == {"winnable", "unwinnable"}
    for deal, record in enumerate(records):
        assert record["deal"] == deal
        assert record["verdict"] == solve(Game.from_deal(RULES, deal)).verdict
        assert (Game.from_record(record).outcome == "won") == (record["verdict"] == "winnable")
        assert (record["max_seconds"], record["max_memory"]) == (10, 1 << 30)


def test_the_summary_has_an_interval_and_bounds_where_verdicts_are_unknown(capsys):
    wins = sum(solve(Game.from_deal(RULES, deal)).verdict == "winnable" for deal in range(30))
    low, high = wilson_interval(wins, 30)
    out = run(capsys, "--deals", "0:30")[1]
    assert f"Winnable: {wins / 30:.1%} (95% interval {100 * low:.1f}-{high:.1%})" in out
    assert "saw the stock" not in out
    out = run(capsys, "--deals", "0:2", "--max-states", 5, game=["marie-rose"])[1]
    for said in ("2 unknown", "at least 0.0%", "at most 100.0%", "saw the stock"):
        assert said in out


def test_one_deal_and_its_board_get_a_solution_to_follow(capsys, tmp_path):
    game = Game.from_deal("fortress-of-mercy", 1)
    (tmp_path / "board.txt").write_text(game.to_text())
    for start in (["--deal", 1], ["--board", tmp_path / "board.txt"]):
        title, *moves = run(capsys, *start, game=["fortress-of-mercy"])[1].splitlines()
        played = game.copy()
        for token in " ".join(moves).split():
            played.play(token)
        assert played.outcome == "won"
        assert f"winnable in {len(played.history)} moves" in title


@pytest.mark.parametrize("kept", [0, 3, 40, -1])
def test_it_resumes_after_a_kill_in_the_middle_of_a_line(capsys, tmp_path, solved, kept):
    out = tmp_path / "verdicts.jsonl"
    run(capsys, "--deals", "0:8", "--out", out)
    whole = out.read_text()
    stored = whole.splitlines(keepends=True)
    out.write_text("".join(stored[:4]) + stored[4][:kept])
    solved.clear()
    status, printed, _ = run(capsys, "--deals", "0:8", "--out", out, "--json")
    assert (status, solved) == (0, [5, 6, 7] if kept == -1 else [4, 5, 6, 7])
    assert untimed(out.read_text()) == untimed(printed) == untimed(whole)


def test_solve_deals_gives_what_solve_does_and_shares_the_commands_file(capsys, tmp_path, solved):
    out, deals = tmp_path / "verdicts.jsonl", [7, 2, 30, 1]
    run(capsys, "--deals", "0:3", "--out", out)
    solved.clear()
    solutions = solve_deals(RULES, deals, out=out)
    assert (list(solutions), solved) == (deals, [7, 30])
    assert solutions == {deal: solve(Game.from_deal(RULES, deal)) for deal in deals}
    assert solve_deals("marie-rose", "0:1", max_states=5)[0].verdict == "unknown"


@pytest.mark.parametrize("name", ["max_seconds", "max_states", "max_memory", "workers"])
def test_solve_deals_refuses_a_bad_option_before_it_makes_a_file(tmp_path, name):
    with pytest.raises(SolitaireError, match=name):
        solve_deals(RULES, "0:3", out=tmp_path / "verdicts.jsonl", **{name: 0})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_resumes_from_files_that_windows_saved_and_joined(capsys, tmp_path, solved, encoding):
    out = tmp_path / "verdicts.jsonl"
    parts = [run(capsys, "--deals", deals, "--json")[1] for deals in ("0:3", "2:5")]
    out.write_text("\n".join(parts), encoding, newline="\r\n")
    solved.clear()
    run(capsys, "--deals", "0:6", "--out", out)
    assert solved == [5]
    assert [line["deal"] for line in untimed(out.read_text())] == list(range(6))


def test_only_larger_limits_try_an_unknown_deal_again(capsys, tmp_path, solved):
    out = tmp_path / "verdicts.jsonl"

    def verdicts(states):
        solved.clear()
        run(
            capsys,
            "--deals",
            "0:3",
            "--out",
            out,
            "--max-states",
            states,
            game=["fortress-of-mercy"],
        )
        return [line["verdict"] for line in untimed(out.read_text())]

    assert (verdicts(5), solved) == (["unknown"] * 3, [0, 1, 2])
    assert (verdicts(5), solved) == (["unknown"] * 3, [])
    decided = verdicts(10**6)
    assert (len(decided), "unknown" in decided, solved) == (3, False, [0, 1, 2])
    assert (verdicts(10**7), solved) == (decided, [])


LINE = {"format": 1, "rules": RULES.to_dict(), "deal": 0, "verdict": "unwinnable", "moves": []}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (json.dumps(LINE | {"rules": "marie-rose"}) + '\n{"for', "is of marie-rose, not"),
        (json.dumps(LINE | {"format": 99}), "upgrade"),
        (json.dumps(LINE | {"verdict": "maybe"}), "maybe"),
        (
            json.dumps(LINE) + "\n" + json.dumps(LINE | {"verdict": "winnable"}),
            "deal 0 is unwinnable on",
        ),
        (json.dumps(Game.from_deal(RULES, 0).to_record()), "did not write this"),
        ("my notes", "not valid JSON"),
        (json.dumps(LINE) + "\nmy notes\n", "line 2"),
        (json.dumps(LINE)[:50] + "\n" + json.dumps(LINE), "line 1"),
    ],
)
def test_a_file_of_something_else_is_refused_and_left_alone(capsys, tmp_path, text, said):
    out = tmp_path / "file"
    out.write_text(text)
    status, printed, err = run(capsys, "--deals", "0:3", "--out", out)
    assert (status, printed, err.count("\n"), out.read_text()) == (2, "", 1, text)
    assert said in err


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_it_resumes_on_a_file_system_without_locks(capsys, tmp_path, monkeypatch, solved, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    (tmp_path / ".file.lock").write_text("left by a killed run on another machine")
    for deals in ("0:2", "0:3"):
        assert run(capsys, "--deals", deals, "--out", tmp_path / "file")[0] == 0
    assert solved == [0, 1, 2]


def test_two_runs_cannot_share_a_file(capsys, tmp_path):
    with ResultFile(tmp_path / "file").writing():
        assert "another run" in run(capsys, "--deal", 0, "--out", tmp_path / "file")[2]
    assert run(capsys, "--deal", 0, "--out", tmp_path / "file")[0] == 0


@pytest.mark.parametrize(("size", "expected"), [("512MB", 1 << 29), ("1.5 GiB", 3 << 29)])
def test_memory_is_given_with_a_unit(capsys, size, expected):
    line = json.loads(run(capsys, "--deal", 0, "--max-memory", size, "--json")[1])
    assert line["max_memory"] == expected


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "give one of"),
        (["--deal", 1, "--deals", "0:3"], "give one of"),
        (["--deal", -1], "a deal must be"),
        (["--deals", "0:100000000000"], "at most"),
        (["--deal", 1, "--max-seconds", "nan"], "max_seconds"),
        (["--deal", 1, "--max-states", 0], "max_states"),
        (["--deal", 1, "--max-memory", 512], "512MB"),
        (["--board", "missing.txt"], "missing.txt"),
    ],
)
def test_bad_options_get_one_line(capsys, options, said):
    status, out, err = run(capsys, *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert said in err


def test_review_reads_what_evaluate_wrote(capsys, tmp_path):
    path = str(tmp_path / "games.jsonl")
    rules = Rules.named("fortress-of-mercy", head_start=20)
    records = evaluate(rules, last_legal, "0:6", records=True).records
    write_records(path, records)
    reviews = [review(Game.from_record(record), avoid_repeats=True) for record in records]

    assert main(["review", path, "--json"]) == 0
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for deal, (line, expected) in enumerate(zip(printed, reviews, strict=True)):
        assert line.items() >= (expected.to_dict() | {"deal": deal, "agent": "last_legal"}).items()

    assert main(["review", path, "--deal", "4"]) == 0
    assert capsys.readouterr().out == f"{rules}, deal 4, played by last_legal: {reviews[4]}\n"
    assert main(["review", path, "--deal", "9"]) == 2
    assert "no record of deal 9" in capsys.readouterr().err


def test_review_names_the_line_and_the_move_of_a_bad_record(capsys, tmp_path):
    good = Game.from_deal(RULES, 0).to_record()
    write_records(tmp_path / "games.jsonl", [good, good | {"moves": ["draw"]}])
    assert main(["review", str(tmp_path / "games.jsonl")]) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert "line 2: move 1" in err


def test_every_name_and_value_option_reads_its_values_alike():
    given = ["a=true", "b=None", "c=.5", "d=64,32", "e=runs/Mine", "f-g= 1e-3", "h=up-or-down"]
    assert assignments("--set", given, "") == dict(
        a=True, b=None, c=0.5, d=(64, 32), e="runs/Mine", f_g=0.001, h="up-or-down"
    )

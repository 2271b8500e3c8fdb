"""`solitaire show`, `replay` and `play`."""

import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from samples import MAIN_GAMES, endgame, played

from solitaire_agents.cli import main
from solitaire_agents.cli.session import SaveFile
from solitaire_env import Game, Rules, SolitaireError, read_records, write_records

MERCY = Rules.named("fortress-of-mercy")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, typing some lines, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, *lines, status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        assert main(command.split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def play(run):
    """Plays an endgame, and returns what was printed and the moves that stand."""

    def play(*lines, options=""):
        Path("board").write_text(json.dumps(endgame(MERCY, "QS JS", "KS", "KH QH", merci=1)))
        Path("game").unlink(missing_ok=True)
        printed = run(f"play fortress-of-mercy --board board --save game {options}", *lines)
        return printed, saved_moves("game")

    return play


def saved_moves(path):
    [record] = read_records(path)
    return record["moves"]


@pytest.mark.parametrize("name", MAIN_GAMES)
@pytest.mark.parametrize("form", ["", "--json"])
def test_show_prints_what_board_reads(run, name, form):
    Path("board").write_text(run(f"show {name} --deal 17 --rule head_start=2 {form}"))
    position = json.loads(run(f"show {name} --board board --rule head_start=2 --json"))
    assert position == Game.from_deal(Rules.named(name, head_start=2), 17).position()


def test_show_draws_pictures(run):
    run("show marie-rose --deal 1 --picture a.png")
    run("show marie-rose --deal 1 --picture a.svg")
    with Image.open("a.png") as image:
        assert image.format == "PNG"
    assert Path("a.svg").read_text("utf-8") == Game.from_deal("marie-rose", 1)._repr_svg_()


def become_a_terminal(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("NO_COLOR", raising=False)


def test_a_terminal_gets_colour_that_still_reads_back(run, monkeypatch):
    become_a_terminal(monkeypatch)
    printed = run("show marie-rose --deal 17")
    assert re.search("\x1b\\[[0-9;]+m2♥", printed)
    assert Game.from_text("marie-rose", printed).key() == Game.from_deal("marie-rose", 17).key()


def test_replay_prints_each_step(run):
    game = played("marie-rose", moves=3)
    write_records("games", [played("marie-rose", 5), game])
    printed = run("replay games --deal 17")
    assert printed == run("replay games --record 2") != run("replay games")
    assert re.findall("Last move: (.*)", printed) == game.to_record()["moves"]
    assert str(Game.from_deal("marie-rose", 17)) in printed
    assert f"move 3 of 3\n{game}\n" in printed

    assert len(run("replay games --record 2 --json").splitlines()) == 4
    last = {"moves": 3, "move": str(game.history[-1]), "position": game.position()}
    assert json.loads(run("replay games --record 2 --json --at -1")) == last


def test_replay_in_a_terminal_clears_it_for_each_frame(run, monkeypatch):
    write_records("game", played("marie-rose", moves=2))
    become_a_terminal(monkeypatch)
    assert run("replay game --fps 50").count("\x1b[2J") == 3


def test_replay_saves_a_gif(run):
    write_records("game", played("marie-rose", moves=2))
    run("replay game --gif game.gif --width 240")
    with Image.open("game.gif") as image:
        assert (image.n_frames, image.width) == (3, 240)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("show marie-rose", "--deal N or --board"),
        ("show marie-rose --deal 1 --board junk", "--deal N or --board"),
        ("show marie-rose --deal -1", "a deal must be"),
        ("show marie-rose --board junk", "junk: line 1: '8X' is not a card"),
        ("show marie-rose --board nowhere", "nowhere: No such file"),
        ("show marie-rose --board games", "more follows"),
        ("show marie-rose --deal 1 --picture a.bmp", ".png"),
        ("replay junk", "junk: line 1"),
        ("replay games --record 3", "no record 3: it holds 2"),
        ("replay games --deal 4", "no record of deal 4"),
        ("replay games --at 99", "has 3 moves"),
        ("replay games --fps 0", "--fps"),
        ("replay games --gif games", "would replace"),
        ("show marie-rose --deal 1 --picture junk/a.png", "junk/a.png: Not a directory"),
        ("replay games --gif junk/a.gif", "junk/a.gif: Not a directory"),
        ("play marie-rose --save junk/game", "junk/game: Not a directory"),
        ("play", "name a GAME"),
        ("play marie-rose --save games", "games exists"),
        ("play --resume games --save games", "games exists"),
        ("play fortress --resume games", "a game of marie-rose"),
        ("play marie-rose --agent nobody", "nobody"),
    ],
)
def test_bad_input_gets_one_line_and_spares_the_files(run, command, cause):
    Path("junk").write_text("7D 8X")
    write_records("games", [played("marie-rose", moves=3)] * 2)
    [line] = run(command, status=2).splitlines()
    assert cause in line
    assert len(read_records("games")) == 2


@pytest.mark.parametrize(
    ("typed", "token"),
    [
        ("t1-f", "t1-f"),
        ("1 f", "t1-f"),
        ("1F", "t1-f"),
        ("1 2", "t1-t2x2"),
        ("t1 to t2", "t1-t2x2"),
        ("1->2 x2", "t1-t2x2"),
        (" 3-9 ", "t3-t9"),
        ("m q♠ 4", "merci:QS-t4"),
        ("Merci KH t3", "merci:KH-t3"),
    ],
)
def test_ways_to_type_a_move(play, typed, token):
    assert play(typed)[1] == [token]


def test_the_stock_and_the_waste(run):
    run("play marie-rose --deal 17 --save game", "d", "d", "DRAW", "w f")
    assert saved_moves("game") == ["draw", "draw", "draw", "w-f"]


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("2 f", "no foundation is ready for KS"),
        ("t1-t2", "JS does not go on KS.*t1-t2x2 is legal"),
        ("1 4", "1 to 2 cards can go there"),
        ("1 99", "the piles are 1 to 10"),
        ("t1-f t2-f", "none played, as move 2 fails"),
        ("m ZZ 4", "is not a card"),
        ("[bold]\udcff", "neither a move nor a command"),
        ("undo 2", "1 can be undone"),
        ("undo -1", "a number of moves"),
        ("hint nobody", "nobody"),
        ("save board/in/a/file", "board"),
        ("save \0", "null|name"),
    ],
)
def test_a_mistake_gets_the_reason_and_loses_nothing(play, typed, reason):
    printed, moves = play("3 f", typed, "3 f", options="--rule runs_to_empty=true")
    assert re.search(reason, printed.split("\n> ")[2].partition("\n")[2])
    assert moves == ["t3-f", "t3-f"]


def test_winning_and_undoing(play):
    win = "t1-f t1-f t2-f t3-f t3-f"
    assert "Won in 5 moves." in play(win)[0]
    assert play(win, "u", "undo 2")[1] == ["t1-f", "t1-f"]
    assert play(win, "undo all")[1] == []


def test_help_and_moves_fit_the_game(play, run):
    printed = play("help", "moves")[0]
    assert "t1-t2x2" in printed
    assert ("merci:7S-t4" in printed, "w-t7" in printed) == (True, False)
    printed = run("play marie-rose", "?")
    assert ("merci" in printed, "w-t7" in printed) == (False, True)


def test_enter_plays_a_hint_only_straight_after_it(play):
    printed, moves = play("hint", "", "", "hint", "board", "", options="--agent greedy")
    assert moves == re.findall(r"greedy suggests (\S+)\.", printed)[:1] != []


def test_hints_from_your_own_players(play, monkeypatch):
    source = """
def first(observations, masks):
    return masks.argmax(axis=1)

class Last:
    def start(self, rules, rng):
        return lambda observation, mask: mask.nonzero()[0][-1]

last = Last()

def broken(observations, masks):
    return 1 / 0
"""
    Path("my_advisers.py").write_text(source)
    monkeypatch.syspath_prepend(Path.cwd())
    lines = [line for name in ("last", "broken", "first") for line in (f"h my_advisers:{name}", "")]
    printed, moves = play(*lines)
    assert moves == ["merci:KS-t10", "t1-f"]
    assert "ZeroDivisionError" in printed


def test_solve_says_whether_it_can_be_won(play, run):
    assert "It can be won" in play("solve")[0]
    stuck = Game.from_position(Rules(1, (52,)), endgame(Rules(1, (52,)), "QS KS"))
    write_records("stuck", stuck)
    printed = run("play --resume stuck", "solve")
    assert "Lost after 0 moves" in printed
    assert "cannot be won" in printed


def test_save_and_resume(run):
    run("play marie-rose --deal 17", "d", "save my game.json", "d", "save", "quit", "d")
    Path("my game.json").rename("game")
    run("play --resume game", "u", "4 f", "save", "d")
    assert saved_moves("game") == ["draw", "t4-f"]


def test_replacing_a_file_takes_asking_twice(run):
    write_records("games", [played("marie-rose", moves=3)] * 2)
    run("play --resume games", "save", "save games", "d", "save games")
    assert len(read_records("games")) == 2
    run("play --resume games", "save games", "save games")
    assert len(read_records("games")) == 1


def test_unsaved_moves_are_not_dropped_in_silence(run):
    printed = run("play marie-rose --deal 17", "d", "quit", "d")
    assert json.loads(printed.splitlines()[-1])["moves"] == ["draw", "draw"]
    assert "after 2 moves" not in run("play marie-rose --deal 17", "d", "quit", "q", "d")


@pytest.mark.parametrize("options", ["", "--save game"])
def test_a_play_never_overwrites_what_another_has_saved(run, monkeypatch, capsys, options):
    write_records("game", Game.from_deal("marie-rose", 17))
    others = ["d", "d", "save", "quit"]
    lines = iter([None, *others, "4 f", "save", "save mine", "d", "save", "quit"])

    def typed(prompt):
        if (line := next(lines)) is None:  # a second play comes and goes
            assert main(["play", "--resume=game"]) == 0
        return line or ""

    monkeypatch.setattr("builtins.input", typed)
    assert "something else has written to game" in run(f"play --resume game {options}")
    assert (saved_moves("game"), saved_moves("mine")) == (["draw", "draw"], ["t4-f", "draw"])
    assert sorted(os.listdir()) == ["game", "mine"]


def test_of_two_plays_that_start_on_one_new_file_the_second_is_refused(tmp_path):
    first, second = SaveFile(tmp_path / "game"), SaveFile(tmp_path / "game")
    first.write(played("marie-rose", moves=1))
    with pytest.raises(SolitaireError, match="something else has written"):
        second.write(played("marie-rose", moves=2))
    assert len(saved_moves(tmp_path / "game")) == 1


@pytest.mark.skipif(os.name != "posix", reason="sends SIGTERM")
@pytest.mark.parametrize(("lines", "cue"), [("d\n", "after 1 move"), ("d\nh slow:think\n", "hmm")])
def test_sigterm_ends_play_and_hands_over_the_game(tmp_path, lines, cue):
    think = "import time\ndef think(*_):\n    print('hmm')\n    time.sleep(600)"
    (tmp_path / "slow.py").write_text(think)
    command = [sys.executable, "-um", "solitaire_agents.cli", "play", "marie-rose"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        print(lines, end="", file=process.stdin, flush=True)
        assert any(cue in line for line in process.stdout)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
        assert json.loads(process.stdout.readlines()[-1])["moves"] == ["draw"]

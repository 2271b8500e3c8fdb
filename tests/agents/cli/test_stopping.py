"""Commands under real signals, a closed pipe and a full device."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import evaluation_players
import pytest
from evaluation_players import GAME, RULES, Chance, first_legal
from machine import wait_until
from paths import TESTS

from solitaire_agents import compare, evaluate
from solitaire_agents.cli import main
from solitaire_agents.jobs.interrupts import Terminated, stopping_as_ctrl_c, uninterrupted
from solitaire_env import read_records

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

SOLITAIRE = [sys.executable, "-m", "solitaire_agents.cli"]
SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"]


@pytest.fixture(autouse=True)
def usual_handlers():
    """A background job ignores Ctrl-C, and one under `nohup` ignores hang-ups."""
    usual = {signal.SIGINT: signal.default_int_handler, signal.SIGHUP: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in usual.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def signalled_in_game_three(monkeypatch, name):
    class Signalled(Chance):
        games = 0

        def start(self, rules, rng):
            self.games += 1
            if self.games == 3:
                signal.raise_signal(getattr(signal, name))
            return super().start(rules, rng)

    monkeypatch.setattr(evaluation_players, "signalled", Signalled(), raising=False)
    return [*GAME, "--agent=evaluation_players:signalled", "--workers=1"]


@pytest.mark.parametrize("name", SIGNALS)
def test_evaluate_keeps_its_games(capsys, tmp_path, monkeypatch, name):
    files = [f"--out={tmp_path}/rows.json", f"--records={tmp_path}/games.jsonl"]
    status = main(["evaluate", *signalled_in_game_three(monkeypatch, name), *files])
    assert status == 128 + getattr(signal, name)
    assert "stopped after 2 of 1,000 games" in capsys.readouterr().out
    assert len(json.loads((tmp_path / "rows.json").read_text())) == 2
    assert len(read_records(tmp_path / "games.jsonl")) == 2
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("name", SIGNALS)
def test_dataset_keeps_its_games(tmp_path, monkeypatch, name):
    minari = pytest.importorskip("minari")
    where = [f"--out={tmp_path}", "--id=a-v0"]
    status = main(["dataset", *signalled_in_game_three(monkeypatch, name), *where])
    assert (status, os.listdir(tmp_path)) == (128 + getattr(signal, name), ["a-v0"])
    assert len(minari.MinariDataset(tmp_path / "a-v0" / "data")) == 2


@pytest.mark.parametrize("ctrl_c", [signal.default_int_handler, signal.SIG_IGN])
def test_sigterm_waits_for_a_write_and_acts_once(ctrl_c):
    signal.signal(signal.SIGINT, ctrl_c)
    with stopping_as_ctrl_c() as received:
        with pytest.raises(KeyboardInterrupt), uninterrupted():
            signal.raise_signal(signal.SIGTERM)
            written = True
        signal.raise_signal(signal.SIGTERM)
    assert (written, len(received)) == (True, 2)
    with stopping_as_ctrl_c(), pytest.raises(Terminated):
        signal.raise_signal(signal.SIGTERM)


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "workers"), [("SIGTERM", 2), ("SIGKILL", 2), ("SIGKILL", 1)])
def test_a_signal_to_the_whole_job_loses_no_game_of_a_batch(tmp_path, name, workers):
    out, records, stalled = tmp_path / "rows.csv", tmp_path / "games.jsonl", tmp_path / "stalled"
    stalled.mkdir()
    source = f"{TESTS}/evaluation_players.py:Stalls"
    command = ["evaluate", *GAME, "--deals=0:40", f"--out={out}", f"--records={records}"]

    def finished():
        return 40 - sum(int(file.name[-1]) for file in stalled.iterdir())

    with subprocess.Popen(
        [*SOLITAIRE, *command, f"--agent={source}", f"--workers={workers}"],
        cwd=tmp_path,
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            wait_until(lambda: len(os.listdir(stalled)) == workers)
            wait_until(lambda: out.exists() and out.read_text().count("\n") == 1 + finished())
            os.killpg(job.pid, getattr(signal, name))
            err = job.communicate(timeout=120)[1]
        finally:
            job.kill()
    if name == "SIGTERM":
        assert (job.returncode, err) == (143, "solitaire: stopped; --resume goes on from here\n")
    assert len(read_records(records)) == finished() < 40
    files = {"out": out, "records": records, "resume": True}
    resumed = compare(RULES, {source: first_legal}, "0:40", **files).reports[source]
    assert resumed.wins == evaluate(RULES, first_legal, "0:40").wins
    assert len(out.read_text().splitlines()) == 1 + len(read_records(records)) == 41


COMMANDS = [
    ["evaluate", *GAME, "--agent=random", "--deals=0:2", "--workers=1"],
    ["solve", *GAME, "--deals=0:2", "--workers=1", "--json"],
    ["solve", *GAME, "--deal=0"],
    ["--help"],
]


@pytest.mark.parametrize("buffering", [1, -1], ids=["by the line", "at the end"])
@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: f"{words[0]} {words[-1]}")
def test_a_closed_pipe_is_quiet_and_a_full_one_is_named(capsys, command, buffering):
    reader, writer = os.pipe()
    os.close(reader)
    cases = [(writer, 0, "")]
    if os.path.exists("/dev/full"):
        cases.append(("/dev/full", 2, "solitaire: standard output: No space left on device\n"))
    for target, status, said in cases:
        with open(target, "w", buffering) as stream, contextlib.redirect_stdout(stream):
            assert (main(command), capsys.readouterr().err) == (status, said)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's full device")
def test_a_failed_write_is_named_and_the_other_outputs_are_kept(capsys, tmp_path):
    assert main([*COMMANDS[0], "--records=/dev/full", f"--out={tmp_path}/rows.jsonl"]) == 2
    out, err = capsys.readouterr()
    assert err == "solitaire: /dev/full: No space left on device\n"
    assert "win rate" in out
    assert len((tmp_path / "rows.jsonl").read_text().splitlines()) == 2

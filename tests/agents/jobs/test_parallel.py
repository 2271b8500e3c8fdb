"""Spreading chunks of deals over local processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from evaluation_players import RULES, Chance, Locked, first_legal
from machine import wait_until
from paths import TESTS

from solitaire_agents import evaluate
from solitaire_agents.jobs.chunks import in_order, map_deals
from solitaire_agents.jobs.processes import WorkerLostError


def test_each_deal_is_run_once_by_workers_with_one_thread(tmp_path, capfd):
    def work(deals):
        print("noise")
        (tmp_path / str(os.getpid())).touch()
        while len(os.listdir(tmp_path)) < 2:  # or one worker might take every chunk
            time.sleep(0.01)
        threads = os.environ["OMP_NUM_THREADS"], os.environ["OPENBLAS_NUM_THREADS"]
        return [(deal, (deal, os.getpid(), threads)) for deal in deals]

    before = dict(os.environ)
    results = in_order(map_deals(work, range(100, 1100), workers=2), range(100, 1100))
    deals, processes, threads = zip(*results, strict=True)
    assert deals == tuple(range(100, 1100))
    assert len(set(processes) - {os.getpid()}) == 2
    assert set(threads) == {("1", "1")}
    assert dict(os.environ) == before
    out, err = capfd.readouterr()
    assert out == "" and 2 <= err.count("noise") < 100


def test_results_are_put_back_in_order_and_a_stop_loses_none():
    def stopped():
        yield from [(7, "b"), (1, "e"), (9, "a"), (4, "d")]
        raise KeyboardInterrupt

    results = []
    with pytest.raises(KeyboardInterrupt):
        for result in in_order(stopped(), [9, 7, 5, 4, 1]):
            results.append(result)
    assert results == list("abde")


@pytest.mark.parametrize("player", [lambda *batch: first_legal(*batch), Chance()])
def test_workers_change_no_game(player):
    alone, shared = (evaluate(RULES, player, "0:40", workers=n, records=True) for n in (1, 2))
    assert shared.records == alone.records
    assert [row["cards_home"] for row in shared.rows] == [row["cards_home"] for row in alone.rows]


def test_a_player_that_cannot_be_pickled_plays_in_this_process():
    with pytest.warns(UserWarning, match="using one process.*cannot pickle"):
        report = evaluate(RULES, Locked(), "0:5", workers=2, records=True)
    assert report.games == 5


def test_a_worker_that_dies_is_reported_with_its_deal():
    def work(deals):
        return (os._exit(3) if deal == 7 else (deal, None) for deal in deals)

    with pytest.raises(WorkerLostError, match="a worker died on one of the deals from 7 to 9"):
        list(map_deals(work, range(10), workers=2, batch_size=5))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_worker_can_end_the_processes_that_it_starts():
    def work(deals):
        with subprocess.Popen(["sleep", "30"]) as program:
            program.terminate()
        reader, writer = os.pipe()
        if (fork := os.fork()) == 0:
            os.write(writer, b"ready")
            time.sleep(30)
            os._exit(0)
        os.read(reader, 5)
        os.kill(fork, signal.SIGTERM)
        yield deals[0], (program.returncode, os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))

    statuses = [status for _, status in map_deals(work, range(2), workers=2)]
    assert statuses == [(-signal.SIGTERM, -signal.SIGTERM)] * 2


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_workers_end_with_a_script_that_has_no_main_guard(tmp_path, tmp_path_factory, stop):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from evaluation_players import RULES, Slow\n"
        "from solitaire_agents import evaluate\n"
        f"evaluate(RULES, Slow({str(tmp_path)!r}, 3600), workers=2)"
    )
    file = tmp_path_factory.mktemp("script") / "unguarded.py"
    file.write_text(f"import sys; sys.path.append({str(TESTS)!r})\n{script}")
    with subprocess.Popen([sys.executable, file], stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: len(os.listdir(tmp_path)) == 2)
            parent.send_signal(getattr(signal, stop))
            assert parent.wait(120) != 0
        finally:
            parent.kill()
    wait_until(lambda: not any(map(is_running, os.listdir(tmp_path))))

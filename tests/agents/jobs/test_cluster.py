"""`--ray`, on a real two-node cluster on 127.0.0.1."""

import functools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from evaluation_players import GAME, RULES, Chance
from local_ray import two_node_cluster
from machine import wait_until
from paths import TESTS

from solitaire_agents import evaluate
from solitaire_agents.cli import main
from solitaire_agents.loading import import_object
from solitaire_env import read_records

pytest.importorskip("ray")
pytestmark = pytest.mark.heavy

SOLITAIRE = [sys.executable, "-m", "solitaire_agents.cli"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

# Holds each node in its first game until the test lets go, and notes where games start.
HELD = """
import os, time, ray
from pathlib import Path
from solitaire_agents.loading import import_object
from solitaire_env import sample_actions

class Held:
    def start(self, rules, rng):
        here = Path(__file__).parent
        with open(here / "starts", "a") as file:
            print(ray.get_runtime_context().get_node_id(), os.environ["OMP_NUM_THREADS"], file=file)
        while not (here / "go").exists():
            time.sleep(0.05)
        return lambda observation, mask: sample_actions(mask, rng)

agent = Held()
"""


@pytest.fixture(scope="module")
def cluster():
    with two_node_cluster() as started:
        yield started


def start(cluster, folder, *arguments):
    # Nodes on one machine find players' modules in the command's folder, as Ray arranges.
    command = [*SOLITAIRE, *map(str, arguments), "--ray", cluster.address]
    # A shell's background job ignores Ctrl-C, and its children would too.
    hearing = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, env=cluster.env, cwd=folder, preexec_fn=hearing, **PIPES)


def finish(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return untimed(out)


def on_cluster(cluster, *arguments):
    return finish(start(cluster, TESTS, *arguments))


def locally(capsys, *arguments):
    assert main([*map(str, arguments), "--workers", "1"]) == 0
    return untimed(capsys.readouterr().out)


def untimed(out):
    return [json.loads(line) | {"seconds": 0, "seconds_per_game": 0} for line in out.splitlines()]


def wait_for_both_nodes(process, starts):
    deadline = time.monotonic() + 300
    while not starts.exists() or len(starts.read_text().splitlines()) < 2:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    nodes, threads = zip(*map(str.split, starts.read_text().splitlines()), strict=True)
    assert (len(set(nodes)), set(threads)) == (2, {"1"})


def test_evaluate_equals_the_local_run(cluster, capsys, tmp_path):
    agents = ["--agent", "random", "--agent", "greedy", "--agent", "evaluation_players:chatty"]
    command = ["evaluate", *GAME, *agents, "--deals", "0:100", "--json", "--records"]
    remote = on_cluster(cluster, *command, tmp_path / "remote")
    assert remote == locally(capsys, *command, tmp_path / "local")
    assert [line["games"] for line in remote] == [100] * 3
    assert (tmp_path / "remote").read_text() == (tmp_path / "local").read_text()


def test_solve_equals_the_local_run(cluster, capsys):
    command = ["solve", "fortress-of-mercy", "--deals", "0:30", "--max-states", 50_000, "--json"]
    remote = on_cluster(cluster, *command)
    assert remote == locally(capsys, *command)
    assert [line["deal"] for line in remote] == list(range(30))


def test_dataset_equals_the_local_run(cluster, capsys, tmp_path):
    minari = pytest.importorskip("minari")
    command = ["dataset", *GAME, "--agent", "random", "--games", 40, "--id", "a-v0", "--json"]
    on_cluster(cluster, *command, "--out", tmp_path / "remote")
    locally(capsys, *command, "--out", tmp_path / "local")
    remote, local = (
        [
            (episode.infos["deal"][0], episode.actions.tolist(), episode.observations.tobytes())
            for episode in minari.MinariDataset(tmp_path / place / "a-v0" / "data")
        ]
        for place in ("remote", "local")
    )
    assert len(remote) == 40
    assert remote == local


def test_a_network_from_a_file_that_the_nodes_lack(cluster, capsys, tmp_path):
    pytest.importorskip("torch")
    from solitaire_agents.networks import save_network

    # Nodes can import from the command's folder, and not from this one.
    (tmp_path / "far").mkdir()
    source = f"{shutil.copy(TESTS / 'own_networks.py', tmp_path / 'far' / 'far_net.py')}:Small"
    save_network(import_object(source)(), RULES, tmp_path / "net.npz")
    options = [f"--agent={tmp_path}/net.npz", f"--network={source}", "--max-episode-steps=9"]
    command = ["evaluate", *GAME, *options, "--deals=0:4", "--json"]
    assert finish(start(cluster, tmp_path, *command)) == locally(capsys, *command)


def test_a_failing_player_is_reported_with_its_deal(cluster):
    command = ["evaluate", *GAME, "--agent", "evaluation_players:failing", "--deals", "0:9"]
    process = start(cluster, TESTS, *command)
    _, err = process.communicate(timeout=300)
    assert process.returncode == 2
    assert "on deal 5, move 1" in err.splitlines()[-1]


def test_ctrl_c_or_sigterm_stops_the_run_and_frees_the_cluster(cluster, tmp_path):
    (tmp_path / "held.py").write_text(HELD)
    # The second run gets both nodes only if the first let go of them.
    for stop in (signal.SIGINT, signal.SIGTERM):
        process = start(cluster, tmp_path, "evaluate", *GAME, "--agent", "held:agent")
        try:
            wait_for_both_nodes(process, tmp_path / "starts")
            process.send_signal(stop)
            _, err = process.communicate(timeout=300)
        finally:
            process.kill()
        assert process.returncode == 128 + stop
        assert "solitaire: stopped" in err
        os.remove(tmp_path / "starts")


def test_a_batchs_games_reach_the_file_while_its_task_runs(cluster, tmp_path):
    (tmp_path / "stalls.py").write_text(
        "import time\n"
        "def policy(observations, masks):\n"
        "    time.sleep(3600 * (len(masks) <= 3))\n"
        "    return masks.argmax(1)\n"
    )
    out, options = tmp_path / "rows.jsonl", ["--deals=0:40", "--agent=stalls:policy"]
    process = start(cluster, tmp_path, "evaluate", *GAME, *options, "--out", out)
    # Each node takes a chunk of ten games, and stalls with at most three left.
    try:
        wait_until(lambda: out.exists() and out.read_text().count("\n") >= 14)
    finally:
        process.terminate()
        process.communicate(timeout=300)
    assert len({json.loads(line)["deal"] for line in out.read_text().splitlines()}) >= 14


def test_a_node_killed_in_mid_run_loses_no_deal_and_doubles_none(cluster, capsys, tmp_path):
    # Keep this the last test that uses the cluster, as it leaves one node.
    (tmp_path / "held.py").write_text(HELD)
    command = ["evaluate", *GAME, "--agent", "held:agent", "--deals", "0:60", "--json"]
    process = start(cluster, tmp_path, *command, "--records", "games.jsonl")
    solve = ["solve", *GAME, "--deals", "0:60", "--max-states", 50_000, "--json"]
    try:
        wait_for_both_nodes(process, tmp_path / "starts")
        solving = start(cluster, tmp_path, *solve)  # it waits for a CPU, and hears of the death
        cluster.kill_node()
    finally:
        (tmp_path / "go").touch()
    [summary] = finish(process)
    assert finish(solving) == locally(capsys, *solve)

    expected = evaluate(RULES, Chance(), "0:60", records=True)
    played = [(r["deal"], r["moves"]) for r in read_records(tmp_path / "games.jsonl")]
    assert played == [(r["deal"], r["moves"]) for r in expected.records]
    assert (summary["games"], summary["wins"]) == (60, expected.wins)
    # The game that died with its node was started again.
    assert len((tmp_path / "starts").read_text().splitlines()) > 60


def test_a_wrong_address_gets_one_line(capsys):
    with socket.socket() as silent:  # bound, so nothing else has the port, but not listening
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for given, said in ((address, "no Ray cluster answers"), ("127.0.0.1", "HOST:PORT")):
            assert main(["solve", *GAME, "--deals", "0:2", "--ray", given]) == 2
            err = capsys.readouterr().err
            assert said in err
            assert err.count("\n") == 1

"""Training in several processes. Each test starts real ones."""

import importlib
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from paths import ROOT

from solitaire_agents import load_agent, train
from solitaire_agents.storage.weights import read_weights
from solitaire_env import Rules, SolitaireError

pytest.importorskip("sb3_contrib")

from own_networks import Ordinary

from solitaire_agents.algorithms import PPO
from solitaire_agents.training.settings import RunSettings

EASY = Rules.named("fortress-of-mercy", head_start=36)
WORDS = ["train", "fortress-of-mercy", "--rule=head_start=36", "--set=envs=8", "--out=run"]
TINY = ["--policy=graph", "--set=width=4", "--set=rounds=1"]

# Each process leaves its last weights, and some positions that it learnt from.
TELLING = """
import os, torch
from own_networks import Ordinary
from solitaire_agents.algorithms import PPO

class Telling(PPO):
    def learn(self):
        kept = {"seen": torch.tensor(self.env.observations["links"]).flatten(1).unique(dim=0)}
        super().learn()
        kept["weights"] = dict(self.network.named_parameters())
        torch.save(kept, f"rank-{os.environ['RANK']}.pt")
"""


def test_workers_divide_two_minibatches_until_its_parts_would_be_tiny():
    recipe = RunSettings(EASY, "graph").hyperparameters
    each = [recipe.for_workers(workers) for workers in (1, 2, 4, 8, 16)]
    assert [part.envs for part in each] == [part.batch for part in each] == [256, 256, 128, 64, 64]
    growth = [(part.learning_rate / recipe.learning_rate) ** 2 for part in each]
    assert growth == pytest.approx([1, 2, 2, 2, 4])


def test_a_trainer_that_cannot_use_workers_says_so(tmp_path):
    with pytest.raises(SolitaireError, match="search trains in one process"):
        train("marie-rose", policy="search", workers=2, out=tmp_path / "run")
    assert not any(tmp_path.iterdir())


@pytest.mark.heavy
def test_workers_repeat_their_weights_with_a_teacher_and_a_class_from_a_notebook(tmp_path):
    class InACell(Ordinary):
        pass

    def last_weights(name):
        changes = {"envs": 2, "teacher": "search", "dead_ends": 1}
        options = {"network": InACell, "hyperparameters": changes, "out": tmp_path / name}
        run = train(EASY, steps=256, workers=2, **options)
        assert run.history["steps"].tolist() == [256] and run.settings["workers"] == 2
        return read_weights(run.path / "last.npz").arrays

    before = psutil.Process().children()
    first, second = last_weights("a"), last_weights("b")
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert set(psutil.Process().children()) <= set(before)
    assert "GLOO_SOCKET_IFNAME" not in os.environ


@pytest.mark.heavy
def test_two_torchrun_nodes_play_their_own_deals_and_end_with_the_same_weights(tmp_path):
    import torch

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    paths = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(paths)}
    nodes = []
    for rank in range(2):  # they share no folder
        (folder := tmp_path / str(rank)).mkdir()
        (folder / "telling.py").write_text(TELLING)
        words = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}"]
        words += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "solitaire_agents.cli"]
        words += [
            *WORDS,
            "--network=telling.py:Ordinary",
            "--algorithm=telling.py:Telling",
            "--steps=1024",
        ]
        nodes.append(subprocess.Popen(words, cwd=folder, env=variables))
    try:
        assert [node.wait(600) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    first, second = (torch.load(tmp_path / f"{rank}/rank-{rank}.pt") for rank in range(2))
    saved = read_weights(tmp_path / "0/run/last.npz")
    for name, layer in first["weights"].items():
        assert torch.equal(layer, second["weights"][name])
        assert np.array_equal(layer.detach(), saved.arrays[name])
    assert saved.card["steps"] == 1024 and not (tmp_path / "1/run").exists()
    both = torch.cat([first["seen"], second["seen"]])
    assert len(both.unique(dim=0)) > 0.9 * len(both)


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["Ctrl-C", "worker killed", "first killed"])
def test_any_stop_ends_every_process_and_the_run_resumes(tmp_path, stop):
    words = [sys.executable, "-m", "solitaire_agents.cli", *WORDS, *TINY, "--workers=3"]
    first = psutil.Popen(
        words,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    )
    try:
        while not any(len(log.read_bytes()) > 200 for log in tmp_path.glob("run/tensorboard/*")):
            assert first.poll() is None
            time.sleep(0.1)
        workers = sorted(first.children(), key=lambda worker: worker.cmdline()[-2])
        sockets = [each for one in (first, *workers) for each in one.net_connections()]
        assert len(workers) == 2 and {each.laddr.ip for each in sockets} <= {"127.0.0.1", "::1"}
        if stop == "Ctrl-C":
            os.killpg(first.pid, signal.SIGINT)
        else:
            (workers[1] if stop == "worker killed" else first).kill()
        said = first.communicate(timeout=60)[1]  # the workers hold its standard error open
    finally:
        if first.poll() is None:
            first.kill()
    assert "Traceback" not in said and ("resume" in said) == (stop != "first killed")
    assert ("worker 2 was killed, as happens when memory" in said) == (stop == "worker killed")
    steps = load_agent(tmp_path / "run").card["steps"]
    assert steps > 0
    run = train(EASY, out=tmp_path / "run", resume=True, steps=steps + 1)
    assert run.history["steps"][-1] == steps + 8


SHORT = Rules.named("fortress-of-mercy", head_start=46)
SHARED = {"steps": 512, "workers": 2, "hyperparameters": {"envs": 8}, "progress": False}
MINE = """
import torch
from own_networks import Small
from solitaire_agents.algorithms import PPO

SIGN = 1

class Net(Small):
    def encode(self, cards):
        return SIGN * super().encode(cards)

class Mine(PPO):
    def rewards(self, step):
        return SIGN * step.rewards

class Importing(PPO):
    def rewards(self, step):
        import edited
        return edited.SIGN * step.rewards
"""


@pytest.mark.heavy
def test_workers_train_the_code_that_was_imported_and_not_the_edited_file(tmp_path, monkeypatch):
    (tmp_path / "edited.py").write_text(MINE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "edited", edited := importlib.import_module("edited"))

    def trained(name, algorithm):
        run = train(SHORT, network=edited.Net, algorithm=algorithm, out=tmp_path / name, **SHARED)
        return read_weights(run.path / "last.npz").arrays

    before = trained("before", edited.Mine)
    (tmp_path / "edited.py").write_text(MINE.replace("SIGN = 1", "SIGN = -1"))
    np.testing.assert_equal(trained("after", edited.Mine), before)
    with pytest.raises(SolitaireError, match="would import edited again"):
        trained("refused", edited.Importing)


@pytest.mark.heavy
def test_layers_and_their_optimizer_states_are_matched_by_name(tmp_path):
    from own_networks import Small
    from torch import nn

    def trained(name, is_reversed):
        class Two(Small):
            def __init__(self):
                super().__init__()
                layers = [("inner", nn.Linear(8, 8)), ("outer", nn.Linear(8, 8))]
                self.parts = nn.ModuleDict(layers[::-1] if is_reversed() else layers)

            def encode(self, cards):
                return self.parts["outer"](self.parts["inner"](super().encode(cards)).tanh())

        options = SHARED | {"network": Two, "out": tmp_path / name, "resume": True}
        train(SHORT, **options)
        began.append(name)
        run = train(SHORT, **options | {"steps": 1024, "workers": 1})
        return read_weights(run.path / "last.npz").arrays

    first, began = os.getpid(), []
    usual = trained("usual", lambda: False)
    mixed = trained("mixed", lambda: os.getpid() != first or "mixed" in began)
    assert all(np.allclose(usual[name], mixed[name], atol=1e-4) for name in usual)


@pytest.mark.heavy
@pytest.mark.parametrize("fault", ["memory", "other function", "fewer updates", "own steps"])
def test_a_worker_that_fails_or_strays_is_reported_with_its_reason(tmp_path, fault):
    import torch
    from own_networks import Small

    first = os.getpid()

    class Net(Small):
        def encode(self, cards):
            return super().encode(cards) + (fault == "other function" and os.getpid() != first)

    class Mine(PPO):
        def update(self, loss):
            if fault == "memory" and os.getpid() != first:
                torch.empty(1 << 60, dtype=torch.uint8)
            if fault == "own steps":
                loss.backward()
                self.optimizer.step()
            elif fault != "fewer updates" or os.getpid() == first:
                super().update(loss)

    causes = {"memory": "worker 1 .*ran out of memory", "other function": "computes something else"}
    causes |= {"fewer updates": "equally often", "own steps": "without self.update"}
    with pytest.raises(SolitaireError, match=causes[fault]):
        train(SHORT, network=Net, algorithm=Mine, out=tmp_path / "run", **SHARED)


RESTARTED = """
import os
from solitaire_agents import train
from solitaire_env import Rules

def prune(row):
    raise ZeroDivisionError

def die(row):
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        os._exit(1)

rules = Rules.named("fortress-of-mercy", head_start=46)
for number, callback in enumerate([None, prune, None, die, None]):
    try:
        train(rules, policy="mlp", steps=64, out=f"run{number}", resume=True, callback=callback,
              hyperparameters={"envs": 4, "rollout": 4}, progress=False)
    except ZeroDivisionError:
        pass
"""


@pytest.mark.heavy
def test_one_script_trains_many_runs_under_torchrun_and_survives_a_restart(tmp_path):
    (tmp_path / "job.py").write_text(RESTARTED)
    words = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--max-restarts=1",
    ]
    words += [
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "job.py",
    ]
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ended = subprocess.run(
        words, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=600
    )
    assert ended.returncode == 0, ended.stderr
    for number in range(5):
        card = load_agent(tmp_path / f"run{number}/last.npz").card
        assert (card["steps"], card["settings"]["workers"]) == (64, 2)

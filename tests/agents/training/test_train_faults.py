"""Training loses no work and explains its failures."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from solitaire_agents import Run, load_agent, train
from solitaire_agents.cli import main
from solitaire_agents.storage.weights import read_weights
from solitaire_env import SolitaireError, SolitaireVectorEnv

pytest.importorskip("sb3_contrib")

from test_train import GAME, SMALL, layers, quick

from solitaire_agents.training import loop

TINY = ["--policy=mlp", "--set=envs=8", "--set=rollout=8", "--set=batch=64"]


def command(folder, *words):
    words = [sys.executable, "-m", "solitaire_agents.cli", "train", GAME, *TINY, *words]
    return subprocess.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("lost", [["checkpoint.npz"], ["checkpoint.npz", "last.npz"]])
def test_a_run_without_its_checkpoint_goes_on_from_its_weights(tmp_path, lost):
    before = layers(quick(tmp_path))
    for name in lost:
        (tmp_path / name).unlink()
    run = train(GAME, steps=1536, out=tmp_path, resume=True, hyperparameters={"learning_rate": 0})
    assert run.history["steps"].tolist() == [1024, 1536]
    assert np.array_equal(layers(run), before)


def test_a_graph_run_resumes_with_its_optimizer(tmp_path):
    small = {"width": 8, "rounds": 1, "envs": 8}
    train(GAME, policy="graph", steps=128, out=tmp_path, hyperparameters=small)
    train(GAME, steps=384, out=tmp_path, resume=True)
    state = read_weights(tmp_path / "checkpoint.npz").state
    assert state["optimizer/network.card.weight/step"] == 3


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_runs_started_together_get_a_folder_each_and_sigterm_keeps_their_steps(tmp_path):
    runs = [command(tmp_path, "--minutes=30", f"--seed={seed}") for seed in (1, 2)]
    try:
        while not all(
            any(len(log.read_bytes()) > 200 for log in tmp_path.glob(f"runs/*-{n}/tensorboard/*"))
            for n in (1, 2)
        ):
            assert all(run.poll() is None for run in runs)
            time.sleep(0.05)
    finally:
        for run in runs:
            run.send_signal(signal.SIGTERM)
    assert all("--resume" in run.communicate()[1] for run in runs)
    folders = [Run(path) for path in (tmp_path / "runs").iterdir()]
    assert sorted(folder.settings["seed"] for folder in folders) == [1, 2]
    assert all(
        load_agent(folder).card["steps"] >= folder.history["steps"][-1] for folder in folders
    )


SIGTERM_SCRIPT = """
import os, signal, sys
from solitaire_agents import train
if sys.argv[1:]:
    signal.signal(signal.SIGTERM, lambda *given: sys.exit(7))
def stop(row):
    print(row["steps"])
    os.kill(os.getpid(), signal.SIGTERM)
train("mini-fortress", policy="mlp", out="run", callback=stop, hyperparameters={"envs": 8})
"""


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
@pytest.mark.parametrize(("words", "status"), [([], -signal.SIGTERM), (["own handler"], 7)])
def test_sigterm_saves_a_scripts_run_and_then_does_as_usual(tmp_path, words, status):
    words = [sys.executable, "-u", "-c", SIGTERM_SCRIPT, *words]
    ended = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == status
    assert load_agent(tmp_path / "run/last.npz").card["steps"] == int(ended.stdout) > 256


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (GAME, "--policy=mlp --set=envs=8"),
        (GAME, "--policy=moves --set=envs=8 --set=batch=16"),
        (GAME, "--policy=graph --set=envs=8 --set=batch=16 --set=rounds=2"),
        ("marie-rose", "--policy=search --set=games=2 --set=width=5 --set=batch=16"),
    ],
)
def test_divergence_is_one_line_and_spoils_no_file(tmp_path, capsys, game, words):
    words = [*words.split(), "--set=learning_rate=1e30", "--steps=9999", f"--out={tmp_path}"]
    assert main(["train", game, *words]) == 2
    error = capsys.readouterr().err
    assert "diverged" in error and error.count("\n") == 1
    assert all(read_weights(file).card["steps"] < 9999 for file in tmp_path.glob("*.npz"))


def test_a_folder_that_cannot_be_made_is_refused_at_once(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["train", GAME, f"--out={tmp_path / 'file/run'}"]) == 2
    assert "file/run" in capsys.readouterr().err.replace("\\", "/")


def test_the_value_trainer_sends_no_float64_to_its_device(tmp_path):
    import torch
    from torch.overrides import TorchFunctionMode

    made = set()

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            made.add(getattr(result, "dtype", None))
            return result

    with Watch():
        small = {"games": 2, "width": 5, "batch": 16}
        train("marie-rose", policy="search", steps=1, out=tmp_path, hyperparameters=small)
    assert torch.float32 in made and torch.float64 not in made


@pytest.mark.parametrize("deals", ["1048576:1048579", [2**21, 2**20]])
def test_training_is_held_to_the_given_deals(tmp_path, monkeypatch, deals):
    played, step = set(), SolitaireVectorEnv.step

    def watched(self, actions):
        stepped = step(self, actions)
        played.update(stepped[4]["deal"].tolist())
        return stepped

    monkeypatch.setattr(SolitaireVectorEnv, "step", watched)
    monkeypatch.setattr(loop.Training, "_score", lambda *given: (0, 0))
    run = quick(tmp_path, policy="mlp", deals=deals)
    train(GAME, steps=2048, out=run, resume=True)
    assert played == set(deals if isinstance(deals, list) else range(2**20, 2**20 + 3))
    assert json.loads((tmp_path / "run.json").read_text())["deals"] == deals
    with pytest.raises(SolitaireError, match="other deals"):
        train(GAME, out=run, resume=True, deals=[2**22])


@pytest.mark.parametrize(
    ("deals", "cause"),
    [
        ("test", "0 is a test"),
        ("19999:99999", "19999 is a validation"),
        ([2**20, 7], "7 is a test"),
    ],
)
def test_test_and_validation_deals_are_refused(tmp_path, deals, cause):
    with pytest.raises(SolitaireError, match=cause):
        quick(tmp_path, deals=deals)


@pytest.mark.heavy
def test_a_short_run_has_a_curve_and_no_win_rate_of_its_quick_losses_alone(tmp_path, capsys):
    many = SMALL | {"envs": 512, "rollout": 8, "batch": 4096, "epochs": 1, "learning_rate": 0}
    run = train(GAME, steps=16_384, out=tmp_path, start_from="ppo", hyperparameters=many)
    assert run.history["games"][-1] > 100 and np.isnan(run.history["win_rate"]).all()
    assert len(run.history["steps"]) == 4 and (run.history["validation_win_rate"] > 0.3).all()
    assert "won" not in capsys.readouterr().err


@pytest.mark.parametrize("policy", ["mlp", "moves", "graph"])
def test_a_rollout_need_not_divide_into_minibatches(tmp_path, policy):
    sizes = {"envs": 5, "rollout": 13, "batch": 64}
    run = train(GAME, policy=policy, steps=130, out=tmp_path, hyperparameters=sizes)
    assert load_agent(run).card["steps"] == 130 and np.isfinite(layers(run)).all()


def test_stored_weights_keep_their_shape_and_another_is_refused_by_name(tmp_path):
    small = {"width": 8, "rounds": 1, "envs": 4}
    run = train(GAME, policy="graph", steps=1, out=tmp_path / "run", hyperparameters=small)
    tuned = train(
        GAME, steps=1, out=tmp_path / "tuned", start_from=run, hyperparameters={"envs": 4}
    )
    assert load_agent(tuned).networks[0].shape == {"width": 8, "rounds": 1}
    for options in ({"out": run, "resume": True}, {"out": tmp_path / "new", "start_from": run}):
        with pytest.raises(SolitaireError, match="has width 8, and cannot change to 16"):
            train(GAME, steps=128, hyperparameters={"width": 16}, **options)


def test_a_run_records_the_weights_that_it_began_from(tmp_path):
    options = {"steps": 1, "hyperparameters": {"envs": 2}}
    first = train(GAME, out=tmp_path / "first", start_from="graph-v1", **options)
    second = train(GAME, out=tmp_path / "second", start_from=first, **options)
    assert second.settings["after"]["after"] == "graph-v1"
    assert second.settings["after"]["hyperparameters"]["width"] == 48

"""Training with `device="cuda"`: on a stand-in everywhere, and on a real GPU where there is one."""

import contextlib

import numpy as np
import pytest
from paths import ROOT

from solitaire_agents import evaluate, load_agent, train
from solitaire_agents.importing import import_object
from solitaire_agents.storage.weights import read_weights
from solitaire_env import GameBatch, Rules

pytest.importorskip("torch")

import torch
from gpu_stand_in import StandInGpu
from own_networks import Small

from solitaire_agents.networks import CardGraphNet, load_network, save_network
from solitaire_agents.training.learner import Learner

SHORT = Rules.named("fortress-of-mercy", head_start=46)
WITH_STOCK = Rules(decks=1, piles=(2,) * 2, head_start=40)
TINY = {"envs": 4, "rollout": 4, "batch": 16}


@pytest.fixture(params=["stand-in", "real"])
def gpu(request):
    if request.param == "stand-in":
        yield StandInGpu()
    elif torch.cuda.is_available():
        torch.set_float32_matmul_precision("high")  # TF32
        yield contextlib.nullcontext()
        torch.set_float32_matmul_precision("highest")
    else:
        pytest.skip("there is no CUDA device")


def test_the_stand_in_fails_and_rounds_as_a_gpu_does():
    matrix = torch.rand(8, 8, generator=torch.Generator().manual_seed(0))
    with StandInGpu():
        moved = matrix.to("cuda")
        assert (moved + 1).device.type == "cuda" and moved.cpu().device.type == "cpu"
        with pytest.raises(RuntimeError, match="same device"):
            moved + matrix
        with pytest.raises(TypeError, match="NumPy"):
            moved[0].numpy()
        assert 1e-5 < ((moved @ moved).cpu() - matrix @ matrix).abs().max() < 1e-2


@pytest.mark.parametrize(
    ("rules", "options", "changes"),
    [
        (SHORT, {"network": Small}, TINY),
        pytest.param(
            SHORT, {}, TINY | {"width": 8, "rounds": 1, "dead_ends": 1}, marks=pytest.mark.heavy
        ),
        pytest.param(SHORT, {"policy": "moves"}, TINY, marks=pytest.mark.heavy),
        pytest.param(SHORT, {"policy": "mlp"}, TINY, marks=pytest.mark.heavy),
        pytest.param(SHORT, {"network": Small, "algorithm": "PQN"}, TINY, marks=pytest.mark.heavy),
        pytest.param(
            WITH_STOCK, {"policy": "search"}, {"games": 2, "width": 5}, marks=pytest.mark.heavy
        ),
    ],
    ids=["own network", "graph", "moves", "mlp", "pqn", "search"],
)
def test_a_run_trains_saves_resumes_and_is_scored(tmp_path, gpu, rules, options, changes):
    if "algorithm" in options:
        options = options | {"algorithm": import_object(f"{ROOT}/examples/pqn.py:PQN")}
    options = options | {"out": tmp_path, "hyperparameters": changes, "progress": False}
    with gpu:
        train(rules, steps=32, device="cuda", **options)
        first = read_weights(tmp_path / "last.npz").arrays
        run = train(rules, steps=400, device="cuda", resume=True, **options)
    second = read_weights(tmp_path / "last.npz").arrays
    assert any(not np.array_equal(first[name], second[name]) for name in first)
    assert evaluate(rules, run, "10000:10004").games == 4
    assert train(rules, steps=800, resume=True, **options).history["steps"][-1] >= 800  # on the CPU


class Copied(CardGraphNet):
    """A user's class, whose files store its outputs."""


@pytest.mark.heavy
def test_weights_that_were_trained_in_tf32_load(tmp_path, gpu):
    shipped, start = load_network("graph-v0", SHORT), tmp_path / "start.npz"
    shape = {"width": shipped.card.out_features, "rounds": len(shipped.rounds)}
    (net := Copied(**shape)).load_state_dict(shipped.state_dict())
    options = {"hyperparameters": TINY | {"learning_rate": 0}, "out": tmp_path / "run"}
    with gpu:
        save_network(net.to("cuda"), SHORT, start, network_kwargs=shape)
        assert evaluate(SHORT, net, "10000:10002").games == 2
        train(SHORT, network=Copied, start_from=start, steps=16, device="cuda", **options)
    games = GameBatch.from_deals(SHORT, range(4))
    seen = games.observe("graph"), games.masks()
    values = load_agent(tmp_path / "run", network=Copied).value(SHORT)(*seen)
    assert np.allclose(values, load_agent("graph-v0").value(SHORT)(*seen), atol=1e-4)


def test_validation_plays_on_the_device(tmp_path, monkeypatch):
    score, gpu = Learner.score, StandInGpu()

    def counted(*arguments):
        gpu.products.clear()
        games = score(*arguments)
        assert gpu.products[True, False] > 0
        return games

    monkeypatch.setattr(Learner, "score", counted)
    with gpu:
        run = train(
            SHORT, network=Small, steps=4, device="cuda", out=tmp_path, hyperparameters=TINY
        )
    assert run.history["validation_win_rate"][-1] > 0

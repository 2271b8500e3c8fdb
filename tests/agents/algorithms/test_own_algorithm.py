"""A user's own algorithm goes the whole way, on the terms that PPO has."""

import copy
import dataclasses
import json
import random

import numpy as np
import pytest
from paths import ROOT

from solitaire_agents import compare, evaluate, load_agent, plot_runs, train
from solitaire_agents.cli import main
from solitaire_agents.storage.weights import read_weights
from solitaire_env import GameBatch, Rules, SolitaireError, sample_actions

pytest.importorskip("torch")

import torch
from own_networks import Small

from solitaire_agents.algorithms import PPO, Algorithm
from solitaire_agents.networks import CardGraphNet, load_network, save_network
from solitaire_agents.training import loop
from solitaire_agents.training.settings import RunSettings

SHORT = Rules.named("fortress-of-mercy", head_start=46)
PQN = f"{ROOT}/examples/pqn.py:PQN"


@pytest.fixture
def unscored(monkeypatch):
    monkeypatch.setattr(loop.Training, "_score", lambda *given: (0.5, 0))


def quick(out, algorithm=None, steps=256, changes=None, **options):
    options = {"network": Small, "progress": False} | options
    changes = {"envs": 8, "optimizer": "adam"} | (changes or {})
    return train(
        SHORT, algorithm=algorithm, steps=steps, out=out, hyperparameters=changes, **options
    )


def layers(run):
    arrays = read_weights(run.path / "last.npz").arrays
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays)])


class Unclipped(PPO):
    def policy_loss(self, ratios, advantages):
        return -ratios.square() * advantages


class WithPenalty(PPO):
    class Hyperparameters(PPO.Hyperparameters):
        penalty = 0.5
        entropy = 0.07

    def losses(self, batch, log_probs, values):
        penalty = self.hyperparameters.penalty * values.square()
        return super().losses(batch, log_probs, values) | {"penalty": penalty}


class OneStep(PPO):
    def advantages(self, rollout):
        return (rollout.rewards - rollout.values[:-1]) * rollout.loss_mask


class WinsAlone(PPO):
    def rewards(self, step):
        return step.won * 3.0


class WithMomentum(PPO):
    def make_optimizer(self):
        return torch.optim.SGD(self.network.parameters(), 0.01, momentum=0.9)


class Keeper(Algorithm):
    """Plays at random, and keeps one of each kind of thing."""

    saved = ("calls", "total", "mean")

    def __init__(self, network, env, hyperparameters):
        super().__init__(network, env, hyperparameters)
        self.target = copy.deepcopy(network)
        self.extra = torch.nn.Linear(2, 2)
        self.calls, self.total, self.mean = 0, np.zeros(2), torch.zeros(2)

    def learn(self):
        for _ in range(4):
            self.env.step(sample_actions(self.env.masks))
        self.update(self.forward(self.env.observations, self.env.masks)[1].square().mean())
        self.calls, self.total, self.mean = self.calls + 1, self.total + 2, self.mean + 3
        self.target.card.bias.detach().add_(1)
        return {"calls": self.calls}


CHANGES = [Unclipped, WithPenalty, OneStep, WinsAlone, WithMomentum]


def test_an_empty_subclass_gives_the_same_weights_and_each_change_gives_others(tmp_path, unscored):
    plain = {"play_out": 1, "entropy": 0.07}
    runs = [
        quick(tmp_path / str(number), algorithm, changes=plain)
        for number, algorithm in enumerate([None, type("Same", (PPO,), {}), *CHANGES])
    ]
    assert [np.array_equal(layers(runs[0]), layers(run)) for run in runs[1:]] == [True] + [
        False
    ] * 5
    assert quick(runs[-1], steps=384, resume=True).algorithm is WithMomentum
    legend = plot_runs(runs[:3]).axes[0].get_legend().get_texts()
    assert [each.get_text() for each in legend[:3]] == [
        "Small",
        "Same on Small",
        "Unclipped on Small",
    ]


@pytest.mark.heavy
def test_every_change_works_with_workers_and_resumes(tmp_path):
    everything = type("Everything", tuple(CHANGES), {})
    for steps in (256, 600):
        run = quick(tmp_path, everything, steps, workers=2, resume=True)
    assert run.history["steps"].tolist() == [256, 608]
    assert any("momentum" in name for name in read_weights(run.path / "checkpoint.npz").state)


def test_an_algorithms_own_defaults_come_before_the_recipes_and_after_the_users():
    def chosen(algorithm, **changes):
        return RunSettings(SHORT, algorithm=algorithm, changes=changes).hyperparameters

    assert (chosen(WithPenalty).entropy, chosen(WithPenalty).value_weight) == (0.07, 4)
    assert chosen(WithPenalty, entropy=0, penalty=2).to_dict().items() >= {"penalty": 2.0}.items()
    assert chosen(Keeper).optimizer == "soap" and not hasattr(chosen(Keeper), "entropy")
    assert (chosen(None).play_out, chosen(WinsAlone).play_out) == (0.15, 1)


@pytest.mark.parametrize(
    ("budget", "size"),
    [
        ({"steps": 40_960}, 64),
        ({"minutes": 0.5}, 128),
        ({"steps": 200_000}, 256),
        ({"minutes": 5}, 256),
    ],
)
def test_a_short_run_gets_a_smaller_batch_unless_the_user_chose_one(budget, size):
    chosen = RunSettings(SHORT, **budget).hyperparameters
    assert (chosen.envs, chosen.batch) == (size, size)
    assert chosen.learning_rate == pytest.approx(0.0035 * (size / 256) ** 0.5)
    assert RunSettings(SHORT, changes={"batch": 512}, **budget).hyperparameters.envs == 256


def test_resuming_needs_the_class_and_restores_what_it_keeps(tmp_path, unscored):
    before = read_weights(quick(tmp_path, Keeper, 96).path / "checkpoint.npz").state
    for other in (None, Unclipped):
        with pytest.raises(SolitaireError, match=r"--algorithm test_own_algorithm\.py:Keeper"):
            quick(tmp_path, other, 160, resume=True)
    rows = []
    quick(tmp_path, Keeper, 160, resume=True, callback=rows.append)
    after = read_weights(tmp_path / "checkpoint.npz").state
    assert (rows[-1]["calls"], after["total"].tolist(), after["mean"].tolist()) == (
        5,
        [10] * 2,
        [15] * 2,
    )
    assert np.allclose(after["target/card.bias"], before["target/card.bias"] + 2)
    assert np.array_equal(after["extra/weight"], before["extra/weight"])
    assert after["optimizer/network.card.bias/step"] == 5
    assert load_agent(tmp_path, network=Small).card["steps"] == 160
    with pytest.raises(SolitaireError, match="cannot change its algorithm"):
        quick(quick(tmp_path / "ppo").path, Keeper, 512, resume=True)


@pytest.mark.parametrize("algorithm", [PPO, Keeper])
def test_a_run_takes_its_steps_to_within_one_of_each_game(tmp_path, unscored, algorithm):
    assert quick(tmp_path, algorithm, 133).history["steps"][-1] == 136


def test_a_callback_sees_each_row_and_can_stop_the_run(tmp_path, unscored, monkeypatch):
    monkeypatch.setattr(loop, "_STEPS_A_BRIEF_VALIDATION", 1)
    rows = []
    run = quick(tmp_path, steps=1024, callback=lambda row: rows.append(row) or len(rows) < 2)
    assert [row["steps"] for row in rows] == run.history["steps"].tolist() == [256, 512]
    assert rows[0]["validation_win_rate"] == 0.5 and rows[0]["value_loss"] > 0
    json.dumps(rows, allow_nan=False)

    def prune(row):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        quick(tmp_path, steps=1024, resume=True, callback=prune)
    assert read_weights(tmp_path / "checkpoint.npz").card["steps"] == 768
    line = plot_runs(run).axes[0].lines[0]  # it is too short for a win rate in training
    assert (line.get_xdata().tolist(), line.get_linestyle()) == ([256, 512, 768], "--")


def test_the_seed_reaches_every_generator_and_leaves_the_users_own_alone(tmp_path, unscored):
    class Drawing(Keeper):
        def learn(self):
            super().learn()
            return {
                "a": random.random(),
                "b": np.random.rand(),
                "c": torch.rand(1),
                "d": self.rng.random(),
            }

    rows, before = [], (random.getstate(), np.random.get_state(), torch.get_rng_state().tolist())
    for number, seed in enumerate((1, 1, 2)):
        quick(tmp_path / str(number), Drawing, 32, seed=seed, callback=rows.append)
    assert all(rows[0][key] == rows[1][key] != rows[2][key] for key in "abcd")
    np.testing.assert_equal(
        before, (random.getstate(), np.random.get_state(), torch.get_rng_state().tolist())
    )


def test_bfloat16_is_used_in_training_and_the_weights_stay_float32(tmp_path, unscored):
    seen = set()

    class Watched(PPO):
        def __init__(self, network, env, hyperparameters):
            super().__init__(network, env, hyperparameters)
            network.card.register_forward_hook(lambda layer, given, out: seen.add(out.dtype))

    run = quick(
        tmp_path, Watched, 16, {"precision": "bfloat16", "width": 8, "rounds": 1}, network=None
    )
    assert seen == {torch.bfloat16} and layers(run).dtype == np.float32


def test_resuming_keeps_all_that_was_learnt_whatever_init_does(tmp_path, unscored):
    class Busy(Keeper):
        def __init__(self, network, env, hyperparameters):
            torch.nn.init.orthogonal_(network.card.weight)
            super().__init__(network, env, hyperparameters)
            self.critics = [torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)]
            env.step(sample_actions(env.masks))

        def learn(self):
            self.optimizer.param_groups[0]["k"] = self.optimizer.param_groups[0].get("k", 0) + 1
            return super().learn()

    first = layers(quick(tmp_path, Busy, 32))
    before = read_weights(tmp_path / "checkpoint.npz")
    assert before.card["steps"] == 40  # with those of __init__
    assert np.array_equal(
        first, layers(quick(tmp_path, Busy, 72, {"learning_rate": 0}, resume=True))
    )
    after = read_weights(tmp_path / "checkpoint.npz").state
    assert np.array_equal(after["critics[1]/weight"], before.state["critics[1]/weight"])
    assert after["optimizer.0/k"] == 2
    Busy.make_optimizer = WithMomentum.make_optimizer
    with pytest.raises(SolitaireError, match="trains by Adam"):
        quick(tmp_path, Busy, 999, resume=True)


def test_a_hyperparameter_can_be_annealed_and_the_run_keeps_its_first_value(tmp_path, unscored):
    class Annealed(PPO):
        def learn(self):
            self.hyperparameters.entropy = 0.5
            return super().learn()

    run = quick(tmp_path / "a", Annealed)
    assert np.array_equal(layers(run), layers(quick(tmp_path / "b", changes={"entropy": 0.5})))
    assert run.settings["hyperparameters"]["entropy"] == 0.01


def test_a_run_that_was_stopped_in_its_last_validation_validates_when_resumed(
    tmp_path, monkeypatch
):
    def score(training, weights):
        if weights.card["steps"] == 256 and not stops:
            stops.append(True)
            raise KeyboardInterrupt
        return weights.card["steps"] / 1000, 0

    stops = []
    monkeypatch.setattr(loop, "_STEPS_A_BRIEF_VALIDATION", 1)
    monkeypatch.setattr(loop.Training, "_score", score)
    with pytest.raises(KeyboardInterrupt):
        quick(tmp_path)
    assert load_agent(quick(tmp_path, resume=True)).card["steps"] == 256


def subclass(parent, **members):
    return type("Wrong", (parent,), members)


def declaring(decorator=lambda declared: declared, **defaults):
    return subclass(PPO, Hyperparameters=decorator(type("Own", (PPO.Hyperparameters,), defaults)))


class Scheduled(PPO):
    def __init__(self, *given):
        super().__init__(*given)
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.9)


class Untrained(PPO):
    def __init__(self, *given):
        super().__init__(*given)
        self.head = torch.nn.Linear(1, 1)

    def losses(self, batch, log_probs, values):
        return super().losses(batch, log_probs, values) | {"own": self.head(values[:, None])[:, 0]}


@pytest.mark.parametrize(
    ("algorithm", "changes", "cause"),
    [
        (dict, {}, "subclass of solitaire_agents.algorithms.Algorithm"),
        (subclass(Algorithm), {}, "needs the method learn"),
        (subclass(Algorithm, learn=lambda self: None), {}, "took no steps"),
        (subclass(Keeper, __init__=lambda *given: None), {}, r"super\(\).__init__"),
        (subclass(Keeper, learn=lambda self: [Keeper.learn(self)]), {}, "dict of numbers"),
        (subclass(Keeper, learn=lambda self: self.update(torch.ones(3))), {}, r"shape \(3,\)"),
        (subclass(Keeper, saved=("env",)), {}, "'env' is not one"),
        (subclass(PPO, clip_range=0.1), {}, "put it in Wrong.Hyperparameters"),
        (subclass(PPO, Hyperparameters=type("Own", (), {})), {}, r"class Hyperparameters\(PPO.Hyp"),
        (subclass(PPO, HyperParameters=WithPenalty.Hyperparameters), {}, "must declare"),
        (declaring(dataclasses.dataclass, flag=False), {}, "no dataclass"),
        (declaring(max_grad_norm=0), {}, "max_grad_norm must be"),
        (declaring(limit=float("inf")), {}, "limit must be"),
        (declaring(betas=(0.9, 0.99)), {"betas": "0.8,0.9"}, r"like \[0.9, 0.99\]"),
        (Scheduled, {}, "scheduler would begin again"),
        (Untrained, {}, "no optimizer trains self.head"),
        (
            subclass(PPO, policy_loss=lambda self, a, b: a[:, None] * b),
            {},
            r"\(64, 64\) as its pol",
        ),
        (subclass(PPO, policy_loss=lambda self, a, b: a.mean()), {}, r"shape \(\) as its policy"),
        (subclass(PPO, losses=lambda self, batch, a, b: b.mean()), {}, "dict of terms"),
        (subclass(PPO, advantages=lambda self, r: r.values), {}, r"\(17, 8\) as its advantages"),
        (subclass(PPO, rewards=lambda self, step: 1.0), {}, "float as its rewards"),
        (WinsAlone, {"play_out": 0.5}, "play_out must be 1"),
        (Keeper, {"clip_range": 0.1}, "each hyperparameter must be"),
        (WithPenalty, {"penalty": "high"}, "penalty must be"),
    ],
)
def test_a_wrong_algorithm_is_refused_at_once_and_leaves_no_folder(
    tmp_path, algorithm, changes, cause
):
    with pytest.raises(SolitaireError, match=cause):
        quick(tmp_path / "run", algorithm, 10**9, changes)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("network", [Small, CardGraphNet])
def test_q_values_are_played_by_the_largest_live_and_stored(tmp_path, network):
    rules = Rules.named("mini-fortress")
    torch.manual_seed(0)
    net = network()
    (net.value if network is Small else net.gate).bias.detach().add_(2)  # the mercis' gate
    games = GameBatch.from_deals(rules, range(10_000, 10_030))
    seen, masks = games.observe("graph"), games.masks()
    save_network(net, rules, tmp_path / "logits.npz")
    net.q_values = True
    save_network(net, rules, tmp_path / "q.npz")
    logits, q = (load_agent(tmp_path / name, network=network) for name in ("logits.npz", "q.npz"))
    largest = q.policy_and_value(rules)(seen, masks)[0].argmax(1)
    assert np.array_equal(q.policy(rules)(seen, masks), largest) and q.card["q_values"]
    assert not np.array_equal(logits.policy(rules)(seen, masks), largest)
    assert q.checksum() != logits.checksum()

    def first_moves(player):
        report = evaluate(rules, player, "10000:10030", records=True, max_episode_steps=1)
        return [record["moves"] for record in report.records]

    loaded = load_network(tmp_path / "q.npz", rules, network=network)
    assert first_moves(net) == first_moves(loaded) == first_moves(q) != first_moves(logits)


@pytest.mark.heavy
def test_pqn_learns_and_goes_the_whole_way(tmp_path, monkeypatch):
    from solitaire_env.widget import ReplayWidget

    monkeypatch.chdir(tmp_path)
    words = ["train", "mini-fortress", f"--algorithm={PQN}", "--set=envs=32", "--set=batch=64"]
    words += ["--set=width=16", "--set=rounds=2", "--resume"]
    for more in ("--out=a --steps=8000", "--out=a --steps=30000", "--out=b --steps=8000 --seed=1"):
        assert main([*words, *more.split()]) == 0
    assert load_agent("a").card["q_values"]
    result = compare(
        "mini-fortress", {"pqn": ["a", "b"], "random": "random"}, "10000:10300", records=True
    )
    report = result.methods["pqn"].reports[0]
    assert report.win_rate > result.methods["random"].win_rate + 0.08
    assert ReplayWidget(report.records[0])
    ppo = train("mini-fortress", steps=64, progress=False)
    legend = plot_runs(["b", ppo]).axes[0].get_legend().get_texts()
    assert [text.get_text() for text in legend[:2]] == ["PQN on graph", "graph"]

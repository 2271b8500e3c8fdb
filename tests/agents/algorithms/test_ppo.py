"""PPO's arithmetic, what it does to call its network less, and that it stays honest."""

import json
import shutil

import numpy as np
import pytest
from paths import ROOT

from solitaire_agents import train
from solitaire_env import Rules

pytest.importorskip("sb3_contrib")

import torch
from own_networks import Small
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from solitaire_agents.algorithms.env import TrainingEnv
from solitaire_agents.algorithms.ppo import PPO, sample_steps
from solitaire_agents.networks.mlp import Mlp
from solitaire_agents.sb3 import SolitaireVecEnv
from solitaire_agents.training.loop import Training
from solitaire_agents.training.settings import RunSettings

EASY = Rules.named("fortress-of-mercy", head_start=32)


def new_ppo(network, rules=EASY, algorithm=PPO, **changes):
    settings = algorithm.configure(rules, {}, changes)
    env = TrainingEnv(rules, settings, getattr(network, "observation", "graph"), None, 0)
    return algorithm(network, env, settings)


def differences_from_maskable_ppo(algorithm):
    """The names of all that an algorithm and sb3-contrib compute differently on one rollout."""
    torch.manual_seed(0)
    rules, games, length = EASY.replace(head_start=44), 16, 24
    ours = {"gamma": 0.9, "gae_lambda": 0.8, "clip_range": 0.1, "entropy": 0.3, "value_weight": 2}
    sizes = {"envs": games, "rollout": length, "batch": games * length, "epochs": 1}
    ppo = new_ppo(Mlp(rules, (8, 8)), rules, algorithm, learning_rate=0, **ours, **sizes)
    played, rollout = ppo._play(length)
    assert rollout.done.sum() > 5 and rollout.loss_mask.all()
    ppo._play = lambda length: (played, rollout)
    with torch.no_grad():  # as after some updates, so that many ratios are clipped
        for weights in ppo.network.parameters():
            weights += 0.1 * torch.randn_like(weights)

    model = MaskablePPO(
        "MlpPolicy",
        SolitaireVecEnv(rules, games),
        learning_rate=0,
        n_steps=length,
        batch_size=games * length,
        n_epochs=1,
        gamma=0.9,
        gae_lambda=0.8,
        clip_range=0.1,
        ent_coef=0.3,
        vf_coef=2,
        max_grad_norm=0.5,
        policy_kwargs={"net_arch": [8, 8]},
        device="cpu",
    )
    model.policy.load_state_dict(ppo.network.state_dict())
    model.set_logger(Logger(None, []))
    buffer, values = model.rollout_buffer, torch.tensor(rollout.values)
    for t in range(length):
        rows = slice(t * games, (t + 1) * games)
        step = {name: played[name][rows] for name in played.keys() - {"labels"}}
        starts = rollout.done[t - 1] if t else np.ones(games, bool)
        log_probs = torch.tensor(step["log_probs"])
        given = step["observations"], step["actions"], rollout.rewards[t], starts, values[t]
        buffer.add(*given, log_probs, action_masks=step["masks"])
    buffer.compute_returns_and_advantage(values[-1], rollout.done[-1])
    pairs = {"advantages": (ppo.advantages(rollout), buffer.advantages.copy())}

    model.train()
    logged, theirs = ppo.learn(), model.logger.name_to_value
    assert 0.3 < theirs["train/clip_fraction"] < 0.95
    names = ["policy_gradient_loss", "entropy_loss", "value_loss", "loss"]
    names += ["approx_kl", "clip_fraction", "explained_variance"]
    pairs |= {name: (logged[name], theirs[f"train/{name}"]) for name in names}
    gradients = dict(model.policy.named_parameters())
    pairs["gradients"] = np.hstack(
        [
            [weights.grad.flatten(), gradients[name].grad.flatten()]
            for name, weights in ppo.network.named_parameters()
        ]
    )
    assert np.linalg.norm(pairs["gradients"][1]) == pytest.approx(0.5, rel=1e-4)  # it was clipped
    # They divide the advantages by the deviation of a sample, which is larger by 1 part in 768.
    return {name for name, pair in pairs.items() if not np.allclose(*pair, rtol=3e-3, atol=3e-5)}


def test_advantages_losses_and_gradients_are_those_of_maskable_ppo():
    assert differences_from_maskable_ppo(PPO) == set()


class Unclipped(PPO):
    def policy_loss(self, ratios, advantages):
        return -ratios * advantages


class ReversedEntropy(PPO):
    def losses(self, *arguments):
        terms = super().losses(*arguments)
        return terms | {"entropy_loss": -terms["entropy_loss"]}


@pytest.mark.parametrize(
    ("wrong", "differences"),
    [
        (Unclipped, {"policy_gradient_loss", "loss", "gradients"}),
        (ReversedEntropy, {"entropy_loss", "loss", "gradients"}),
    ],
)
def test_that_comparison_catches_a_wrong_ppo(wrong, differences):
    assert differences_from_maskable_ppo(wrong) == differences


class SureAtTheEnd(Small):
    """Plays at random, and expects to win once four more cards are home."""

    def forward(self, observations, masks):
        logits, values = super().forward(observations, masks)
        return 0 * logits, 0 * values + (observations["table"][:, 3] >= 36)


def rollouts(count, **changes):
    torch.manual_seed(0)
    ppo = new_ppo(SureAtTheEnd(), envs=128, **changes)
    return ppo, [ppo._play(32)[1] for _ in range(count)]


def test_each_step_is_drawn_as_often_as_its_weight_says():
    rng = np.random.default_rng(0)
    advantages = np.append(rng.normal(size=36), [0, 0, 50, -80])
    drawn = np.zeros(40)
    for _ in range(4000):
        rows, weights = sample_steps(advantages, 0.25, rng)
        assert len(set(rows)) == 10
        drawn[rows] += 1
    assert np.allclose(drawn / 4000, 1 / weights, atol=0.03)
    assert (drawn[-2:] == 4000).all() and 0 < drawn[36] < drawn[:36].mean() / 2
    rows, weights = sample_steps(advantages, 1, rng)
    assert sorted(rows) == [*range(40)] and (weights == 1).all()


def test_cutting_games_short_saves_steps_and_leaves_the_win_rate_as_it_is():
    plain, cut = (rollouts(8, play_out=share)[0].env.counts for share in (1, 0.4))
    assert plain.scored == plain.games < 0.8 * cut.games
    assert 0.35 < cut.scored / cut.games < 0.5
    assert 0.2 < plain.wins / plain.scored < 0.9
    assert cut.wins / cut.scored == pytest.approx(plain.wins / plain.scored, abs=0.06)


def test_a_game_that_is_cut_short_bootstraps_from_the_critic():
    ppo, [*_, rollout] = rollouts(3, play_out=0.01, gamma=0.5, move_cost=0)
    advantages, (steps, games) = ppo.advantages(rollout), np.nonzero(~rollout.loss_mask[1:])
    assert len(steps) > 20 and (rollout.values[steps + 1, games] == 1).all()
    assert not advantages[steps + 1, games].any()
    # Each step before sent the 36th card home, of the 20 that there were.
    assert np.allclose(advantages[steps, games], 1 / 20 + 0.5 * 1)


def test_a_run_of_format_1_resumes_as_the_plain_ppo_that_it_began_as(tmp_path, monkeypatch):
    monkeypatch.setattr(Training, "_score", lambda *given: (0, 0))
    shutil.copytree(ROOT / "tests/stored/run-graph-1", tmp_path / "run")
    stored = json.loads((tmp_path / "run/run.json").read_text())
    without_stock = Rules.named("fortress-of-mercy", head_start=40)  # whose defaults have changed
    (tmp_path / "run/run.json").write_text(json.dumps(stored | {"rules": without_stock.to_dict()}))
    run = train(without_stock, out=tmp_path / "run", resume=True, steps=384)
    plain = {"play_out": 1, "sample_share": 1, "optimizer": "soap"}
    assert run.settings["hyperparameters"].items() >= (stored["hyperparameters"] | plain).items()


def test_with_a_teacher_no_step_is_dropped_unless_asked():
    changes = {"teacher": "search", "play_out": 0.5}
    plain, taught = (RunSettings(EASY, "graph", changes=c).hyperparameters for c in ({}, changes))
    assert plain.sample_share < taught.sample_share == 1 and taught.play_out == 0.5

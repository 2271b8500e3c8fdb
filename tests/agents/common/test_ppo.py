"""What PPO does to call its network less, and that it stays honest."""

import json
import shutil

import numpy as np
import pytest
from paths import ROOT

from solitaire_agents import train
from solitaire_agents.registry import recipe_for
from solitaire_agents.training.settings import Request
from solitaire_env import Rules

pytest.importorskip("sb3_contrib")

import torch
from own_networks import Small

from solitaire_agents.common.distributed import Group
from solitaire_agents.common.ppo import sample_steps
from solitaire_agents.common.trainer import TrainStats
from solitaire_agents.modules.network import NetworkSpec
from solitaire_agents.training.job import Job
from solitaire_agents.training.loop import Training

EASY = Rules.named("fortress-of-mercy", head_start=32)


class SureAtTheEnd(Small):
    """Plays at random, and expects to win once four more cards are home."""

    def forward(self, observations, masks):
        logits, values = super().forward(observations, masks)
        return 0 * logits, 0 * values + (observations["table"][:, 3] >= 36)


def trainer_with(**changes):
    spec, changes = NetworkSpec(SureAtTheEnd, {}), {"envs": 128, "rollout": 32} | changes
    asked = Request(EASY, "graph", 0, None, 1, changes, None, network=spec)
    return Job(asked.checked(), "cpu", 1, None, None, None).new_trainer(Group())


def rollouts(count, **changes):
    trainer, total = trainer_with(**changes), TrainStats()
    with torch.no_grad():
        played = [trainer._play() for _ in range(count)]
    for _, stats in played:
        total.add(stats)
    return [rollout for rollout, _ in played], total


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
    (_, plain), (_, cut) = rollouts(8, play_out=1), rollouts(8, play_out=0.4)
    assert plain.scored == plain.games < 0.8 * cut.games
    assert 0.35 < cut.scored / cut.games < 0.5
    assert 0.2 < plain.wins / plain.scored < 0.9
    assert cut.wins / cut.scored == pytest.approx(plain.wins / plain.scored, abs=0.06)


def test_a_game_that_is_cut_short_bootstraps_from_the_critic():
    [*_, rollout], _ = rollouts(3, play_out=0.01, gamma=0.5, move_cost=0)
    cut = np.flatnonzero(~rollout.is_known)
    assert len(cut) > 20 and (rollout.values[cut] == 1).all() and not rollout.advantages[cut].any()
    before = cut[cut >= 128] - 128  # each sent the 36th card home, of the 20 that there were
    assert np.allclose(rollout.advantages[before], 1 / 20 + 0.5 * 1)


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
    recipe = recipe_for("graph", EASY)
    taught = recipe.changed({"teacher": "search", "play_out": 0.5})
    assert recipe.sample_share < taught.sample_share == 1 and taught.play_out == 0.5

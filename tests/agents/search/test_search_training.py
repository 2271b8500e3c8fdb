"""The value network in torch, and value shaping."""

import numpy as np
import pytest

from solitaire_agents import load_agent
from solitaire_agents.counts.features import FEATURES
from solitaire_agents.search.turns import TurnSearch, ValueNetwork
from solitaire_env import Game, Rules, sample_actions
from solitaire_env.engine import board
from solitaire_env.game import state_of

pytest.importorskip("sb3_contrib")

import torch

from solitaire_agents.algorithms.env import TrainingEnv
from solitaire_agents.algorithms.ppo import PPO
from solitaire_agents.algorithms.teachers import Teachers
from solitaire_agents.networks.afterstate_value import TorchValueNetwork

RULES = Rules.named("marie-rose")


def test_the_search_computes_the_value_that_torch_learns():
    torch.manual_seed(0)
    network = TorchValueNetwork()
    network.centre_on(torch.full((1, 1, FEATURES), 2))
    search = TurnSearch(ValueNetwork(network.arrays()), 30)
    states = board.clone(state_of(Game.from_deal(RULES, 10_000)))
    for _ in range(5):
        logit, _ = search.best_afterstate(states)
        counts = torch.tensor(search.play_turn(states))
        assert network(counts).item() == pytest.approx(logit, abs=1e-4)


def test_value_shaping_pays_each_move_its_gain_in_value_and_a_draw_nothing():
    rules, cost = RULES.replace(head_start=84), 0.01
    settings = PPO.configure(rules, {}, {"envs": 16, "coach": "search-v0", "move_cost": cost})
    plain, inner = (TrainingEnv(rules, settings, "flat", None, 0) for _ in range(2))
    shaped = Teachers(inner, settings, None)
    value, rng, kinds = load_agent("search").value(rules), np.random.default_rng(0), set()
    before = plain.observations

    def logit(observations, row):
        [chance] = value(observations[[row]], plain.masks[[row]]).astype(float)
        return np.log(chance / (1 - chance))

    for _ in range(80):
        actions = sample_actions(plain.masks, rng)
        has_stock = plain.masks[:, 0].copy()
        rewards, done, _ = shaped.step(actions)
        after, own_rewards, over, _, _ = plain.step(actions)
        assert np.array_equal(done, over | (actions == 0))  # each turn is an episode
        for row in range(16):
            if over[row] or not has_stock[row]:
                kind, expected = "after the last draw", own_rewards[row]
            elif actions[row] == 0:
                kind, expected = "draw", 0
            else:
                kind, expected = "move", logit(after, row) - logit(before, row) - cost
            assert rewards[row] == pytest.approx(expected, abs=0.005), kind
            kinds.add(kind)
        before = after
    assert len(kinds) == 3

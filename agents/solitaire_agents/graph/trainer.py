"""Trains the `graph` agent: PPO with SOAP, and the auxiliary losses that its recipe asks for."""

from functools import partial
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from solitaire_env import Encoding

from ..common.ppo import AuxiliaryLoss, PPOTrainer
from ..common.trainer import Setup
from ..common.vec_env import SolitaireVecEnv
from ..search.agent import find_line, value_network_of
from ..search.turns import TurnSearch
from ..simple import LineFollower
from ..storage.weights import Weights
from .agent import GraphRecipe, with_reward_scale
from .envs import DAgger, WithFlatObservation
from .losses import dead_end_loss, imitation_loss, regret_loss
from .policy import CardGraphPolicy
from .soap import Soap

# The teacher's solver limits. A win that takes longer to find is seldom one a policy can learn.
_ENDGAME_STATES, _STATES_WITHOUT_STOCK = 3000, 20_000
_REGRET_WIDTH = 30


class GraphTrainer(PPOTrainer):
    def __init__(self, setup: Setup) -> None:
        self._teacher_network = value_network_of(setup.teacher)
        super().__init__(setup)
        self.model.on_policy = setup.teacher is None

    @classmethod
    def policy_options(cls, recipe: GraphRecipe) -> dict[str, Any]:
        options = {"width": recipe.width, "rounds": recipe.rounds, "optimizer_class": Soap}
        return {"policy": CardGraphPolicy, "policy_kwargs": options, "max_grad_norm": 1.0}

    def start_from(self, weights: Weights) -> None:
        super().start_from(with_reward_scale(weights, self.recipe.reward_scale))

    def wrap(self, env: SolitaireVecEnv, setup: Setup) -> VecEnv:
        rules, recipe, network = setup.rules, setup.recipe, self._teacher_network
        wrapped = WithFlatObservation(env, rules) if recipe.is_taught else env
        if not setup.teacher:
            return wrapped
        search = TurnSearch(network, recipe.teacher_width) if network else None
        plan = partial(
            find_line, rules, search, _ENDGAME_STATES if search else _STATES_WITHOUT_STOCK
        )
        return DAgger(wrapped, lambda: LineFollower(rules, plan), recipe.own_moves, setup.seed)

    def auxiliary_losses(self, setup: Setup) -> dict[str, AuxiliaryLoss]:
        recipe, flat, losses = setup.recipe, Encoding(setup.rules), {}
        if setup.teacher:
            losses["imitation_loss"] = AuxiliaryLoss(1, imitation_loss)
        if recipe.regret and self._teacher_network:
            search = TurnSearch(self._teacher_network, _REGRET_WIDTH)
            losses["regret_loss"] = AuxiliaryLoss(recipe.regret, partial(regret_loss, flat, search))
        if recipe.dead_ends:
            losses["dead_end_loss"] = AuxiliaryLoss(recipe.dead_ends, partial(dead_end_loss, flat))
        return losses

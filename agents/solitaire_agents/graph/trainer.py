"""Trains any network by the graph recipe: PPO, with a teacher and auxiliary losses if it asks."""

from functools import partial
from typing import Any

import torch
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from solitaire_env import Encoding, SolitaireError
from solitaire_env.encodings.kind import take

from ..common.ppo import (
    Array,
    AuxiliaryLoss,
    Evaluation,
    PPOTrainer,
    Rollout,
    entropy_of,
    sample_actions,
)
from ..common.trainer import Setup
from ..common.vec_env import SolitaireVecEnv
from ..modules.agent import check_unchanged
from ..modules.network import NetworkSpec, masked_outputs, observation_of, to_tensors
from ..modules.probes import new_probe
from ..search.agent import find_line, turn_search, value_network_of
from ..simple import LineFollower
from ..storage.weights import Weights
from .agent import GraphRecipe, with_reward_scale
from .envs import DAgger, WithObservation
from .losses import dead_end_loss, imitation_loss, regret_loss
from .network import CardGraphNet
from .policy import CardGraphPolicy
from .soap import Soap

# The teacher's solver limits. A win that takes longer to find is seldom one a policy can learn.
_ENDGAME_STATES, _STATES_WITHOUT_STOCK = 3000, 20_000
_REGRET_WIDTH = 30
_OPTIMIZERS: dict[str, Any] = {"soap": Soap, "adam": torch.optim.Adam}


class GraphTrainer(PPOTrainer):
    max_grad_norm = 1.0

    def __init__(self, setup: Setup) -> None:
        rules, recipe = setup.rules, setup.recipe
        self._rules, self._own_network = rules, setup.network
        spec = setup.network or NetworkSpec(CardGraphNet, _shape(recipe))
        self._net = spec.build(rules).to(setup.device)
        new_probe(self._net, rules)  # a lazy layer has no weights until its first call
        self.network = nn.ModuleDict({"net": self._net})
        self.optimizer = _OPTIMIZERS[recipe.optimizer](self.network.parameters())
        self._encoding = Encoding(rules, observation_of(self._net))
        #: What the network's values are in units of. Stored weights bring their own.
        self._reward_scale = recipe.reward_scale

        self._teacher_network = value_network_of(setup.teacher)
        self.on_policy, self.auxiliary_losses = setup.teacher is None, self._losses(setup)
        # The auxiliary losses read the graph observation, whatever the network reads.
        super().__init__(setup, "graph" if recipe.is_taught else observation_of(self._net))

    @classmethod
    def model_options(cls, recipe: GraphRecipe) -> dict[str, Any]:
        """The arguments that give MaskablePPO the same network and optimizer."""
        options = _shape(recipe) | {"optimizer_class": Soap}
        return {"policy": CardGraphPolicy, "policy_kwargs": options}

    def wrap(self, env: SolitaireVecEnv, setup: Setup) -> VecEnv:
        rules, recipe, network = setup.rules, setup.recipe, self._teacher_network
        if not recipe.is_taught:
            return env
        wrapped = WithObservation(env, "flat", Encoding(rules))
        if observation_of(self._net) != "graph":
            wrapped = WithObservation(wrapped, "input", self._encoding)
        if not setup.teacher:
            return wrapped
        search = turn_search(rules, network, recipe.teacher_width, rollouts=0)
        plan = partial(
            find_line, rules, search, _ENDGAME_STATES if search else _STATES_WITHOUT_STOCK
        )
        return DAgger(wrapped, lambda: LineFollower(rules, plan), recipe.own_moves, setup.seed)

    def _losses(self, setup: Setup) -> dict[str, AuxiliaryLoss]:
        recipe, flat, losses = setup.recipe, Encoding(setup.rules), {}
        if setup.teacher:
            losses["imitation_loss"] = AuxiliaryLoss(1, imitation_loss)
        network, rollouts = self._teacher_network, recipe.regret_rollouts
        if recipe.regret and (search := turn_search(setup.rules, network, _REGRET_WIDTH, rollouts)):
            losses["regret_loss"] = AuxiliaryLoss(recipe.regret, partial(regret_loss, flat, search))
        if recipe.dead_ends:
            losses["dead_end_loss"] = AuxiliaryLoss(recipe.dead_ends, partial(dead_end_loss, flat))
        return losses

    def act(self, observations: Any, masks: Array) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._forward(observations, masks)
        if (log_probs[:, 0] + values).isnan().any():  # one NaN logit makes its whole row NaN
            raise SolitaireError(f"{type(self._net).__name__} returned NaN in a training game")
        actions = sample_actions(log_probs)
        return actions, values, log_probs.gather(1, actions[:, None])

    def evaluate(self, rollout: Rollout, rows: Array) -> Evaluation:
        seen, masks = take(rollout.observations, rows), rollout.masks[rows]
        log_probs, values = self._forward(seen, masks)
        losses = {
            name: loss.function(
                to_tensors(seen, self.device), to_tensors(masks, self.device), log_probs
            )
            for name, loss in self.auxiliary_losses.items()
        }
        played = log_probs.gather(1, to_tensors(rollout.actions[rows, None], self.device))
        return Evaluation(played[:, 0], entropy_of(log_probs), values, losses)

    def _forward(self, seen: Any, masks: Array) -> tuple[Tensor, Tensor]:
        """Log probabilities and values. The network gets copies, and none of what was added."""
        if isinstance(seen, dict):
            space = self._encoding.observation_space
            seen = seen["input"] if "input" in seen else {key: seen[key] for key in space}
        inputs = to_tensors(seen, self.device), to_tensors(masks, self.device)
        logits, values = masked_outputs(self._net, *inputs)
        return logits.log_softmax(1), values * (self.recipe.reward_scale / self._reward_scale)

    def weights(self, card: dict[str, Any]) -> Weights:
        card = card | {"reward_scale": self._reward_scale}
        if self._own_network:
            card["network"] = self._own_network.to_dict()
        return Weights(card, self.arrays(), new_probe(self._net, self._rules))

    def start_from(self, weights: Weights) -> None:
        if not self._own_network:  # the recipe's learning rate suits values of the recipe's size
            weights = with_reward_scale(weights, self.recipe.reward_scale)
        super().start_from(weights)
        self._reward_scale = weights.reward_scale

    def after_resuming(self, saved: Weights) -> None:
        if "progress" in saved.card:
            self._reward_scale = saved.reward_scale
        if self._own_network:
            check_unchanged(self._net, saved)


def _shape(recipe: GraphRecipe) -> dict[str, Any]:
    return {"width": recipe.width, "rounds": recipe.rounds}

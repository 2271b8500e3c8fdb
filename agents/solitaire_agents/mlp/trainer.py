"""Trains the `mlp` agent: PPO on the flat observation, with value shaping if there is a coach."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from ..common.ppo import Array, Evaluation, PPOTrainer, Rollout
from ..common.trainer import Setup
from ..common.vec_env import SolitaireVecEnv
from ..search.agent import value_network_of
from ..search.shaping import ValueShaping


class BoolMaskBuffer(MaskableRolloutBuffer):
    """Holds masks as bool, in a quarter of the memory of float32. Saved models name it."""

    def reset(self) -> None:
        """Empty the buffer."""
        # The parent's `reset` would fill a float array first.
        self.mask_dims = int(self.action_space.n)  # type: ignore[attr-defined]
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), bool)
        super(MaskableRolloutBuffer, self).reset()


class MlpTrainer(PPOTrainer):
    """Its network is a Stable-Baselines3 policy."""

    network: Any

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, "flat")
        options, games = self.model_options(setup.recipe), self._games
        self.network = options["policy"](
            games.observation_space, games.action_space, lambda _: 0, **options["policy_kwargs"]
        ).to(setup.device)
        self.optimizer = self.network.optimizer

    @classmethod
    def model_options(cls, recipe: Any) -> dict[str, Any]:
        """The arguments that give MaskablePPO the same network and optimizer."""
        adam = {"eps": 1e-5, "fused": True}
        return {
            "policy": MaskableActorCriticPolicy,
            "policy_kwargs": {"net_arch": list(recipe.layers), "optimizer_kwargs": adam},
            "rollout_buffer_class": BoolMaskBuffer,
        }

    def wrap(self, env: SolitaireVecEnv, setup: Setup) -> VecEnv:
        network = value_network_of(setup.teacher)
        return ValueShaping(env, network, setup.recipe.move_cost) if network else env

    def act(self, observations: Any, masks: Array) -> tuple[Tensor, Tensor, Tensor]:
        return self.network(torch.as_tensor(observations, device=self.device), action_masks=masks)

    def evaluate(self, rollout: Rollout, rows: Array) -> Evaluation:
        return self._evaluated(
            rollout.observations[rows], rollout.actions[rows], rollout.masks[rows]
        )

    def _evaluated(self, observations: Array, actions: Array, masks: Any) -> Evaluation:
        tensors = (torch.as_tensor(array, device=self.device) for array in (observations, actions))
        values, log_probs, entropies = self.network.evaluate_actions(*tensors, masks)
        return Evaluation(log_probs, entropies, values.flatten())

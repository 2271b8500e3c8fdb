"""Trains the `mlp` agent: PPO on the flat observation, with value shaping if there is a coach."""

from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.vec_env import VecEnv

from ..common.ppo import PPOTrainer
from ..common.trainer import Setup
from ..common.vec_env import SolitaireVecEnv
from ..search.agent import value_network_of
from ..search.shaping import ValueShaping


class BoolMaskBuffer(MaskableRolloutBuffer):
    """Holds masks as bool, in a quarter of the memory of float32."""

    def reset(self) -> None:
        """Empty the buffer."""
        # The parent's `reset` would fill a float array first.
        self.mask_dims = int(self.action_space.n)  # type: ignore[attr-defined]
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), bool)
        super(MaskableRolloutBuffer, self).reset()


class MlpTrainer(PPOTrainer):
    @classmethod
    def policy_options(cls, recipe: Any) -> dict[str, Any]:
        adam = {"eps": 1e-5, "fused": True}
        return {
            "policy": "MlpPolicy",
            "policy_kwargs": {"net_arch": list(recipe.layers), "optimizer_kwargs": adam},
            "rollout_buffer_class": BoolMaskBuffer,
        }

    def wrap(self, env: SolitaireVecEnv, setup: Setup) -> VecEnv:
        network = value_network_of(setup.teacher)
        return ValueShaping(env, network, setup.recipe.move_cost) if network else env

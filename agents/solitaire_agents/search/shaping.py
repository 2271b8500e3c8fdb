"""Value shaping: rewards from a `search` agent's value network, for PPO in a game with a stock.

A game's outcome says little about one move, since the luck of the draws swamps it. Here each turn
is an episode of its own that ends with the draw, and each move earns what it adds to the network's
value of the position. No luck is left in that. The policy itself never sees the network.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper

from ..common.vec_env import SolitaireVecEnv
from .turns import ValueNetwork

_DRAW = 0


class ValueShaping(VecEnvWrapper):
    def __init__(self, env: SolitaireVecEnv, network: ValueNetwork, move_cost: float) -> None:
        super().__init__(env)
        self._rules, self._network, self._move_cost = env.rules, network, move_cost

    def reset(self) -> Any:
        observations = self.venv.reset()
        self._logits, self._has_stock = self._network.evaluate(self._rules, observations)
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._drew = actions == _DRAW
        super().step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, done, infos = self.venv.step_wait()
        # After the last draw the network has no opinion, and the env's own rewards need none.
        before, is_shaped = self._logits, self._has_stock & ~done
        self._logits, self._has_stock = self._network.evaluate(self._rules, observations)
        shaped = np.where(self._drew, 0, self._logits - before - self._move_cost)
        rewards = np.where(is_shaped, shaped, rewards).astype(np.float32)
        return observations, rewards, done | self._drew, infos

"""Wrappers that add to the graph observation what the auxiliary losses read.

The rollout then stores it with each step.
"""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn, VecEnvWrapper

from solitaire_env import Encoding

from ..simple import LineFollower

NO_LABEL = -1


class _WithKey(VecEnvWrapper):
    def __init__(self, env: VecEnv, key: str, space: spaces.Box) -> None:
        keys: Any = env.observation_space
        super().__init__(env, spaces.Dict({**keys, key: space}))
        self._key = key

    @abc.abstractmethod
    def _entry(self, observations: Any, is_new: NDArray[np.bool_]) -> NDArray[Any]:
        """The new key's array. `is_new` marks the rows that have just been dealt."""

    def reset(self) -> Any:
        seen: Any = self.venv.reset()
        return seen | {self._key: self._entry(seen, np.ones(self.num_envs, bool))}

    def step_wait(self) -> VecEnvStepReturn:
        seen: Any
        seen, rewards, done, infos = self.venv.step_wait()
        return seen | {self._key: self._entry(seen, done)}, rewards, done, infos


class WithObservation(_WithKey):
    """Adds another kind. Searches start from the flat one, so none can see the stock's order."""

    def __init__(self, env: VecEnv, key: str, encoding: Encoding) -> None:
        self._encoding = encoding
        super().__init__(env, key, encoding.observation_space)

    def _entry(self, observations: Any, is_new: NDArray[np.bool_]) -> NDArray[Any]:
        return self.unwrapped._observe_as(self._encoding)  # type: ignore[attr-defined]


class DAgger(_WithKey):
    """Adds "label", a teacher's action, and mostly plays it (Ross, Gordon and Bagnell, 2011).

    The policy plays the share `own_moves`, which is the paper's 1 - beta, so that it also learns
    its way out of its own mistakes. The env must have the key "flat".
    """

    def __init__(
        self, env: VecEnv, new_teacher: Callable[[], LineFollower], own_moves: float, seed: int
    ) -> None:
        actions: Any = env.action_space
        super().__init__(env, "label", spaces.Box(NO_LABEL, actions.n, (1,), np.int64))
        self._new_teacher, self._teachers = new_teacher, dict[int, LineFollower]()
        self._own_moves, self._rng = own_moves, np.random.default_rng(seed)

    def _entry(self, observations: Any, is_new: NDArray[np.bool_]) -> NDArray[Any]:
        self._teachers |= {row: self._new_teacher() for row in np.flatnonzero(is_new).tolist()}
        self._labels = np.empty(self.num_envs, np.int64)
        for row, mask in enumerate(self.venv.env_method("action_masks")):
            action = self._teachers[row](observations["flat"][row], mask)
            # Where the teacher would take back the policy's move, the mask leaves no good label.
            self._labels[row] = NO_LABEL if self._teachers[row].was_blocked else action
        return self._labels[:, None]

    def step_async(self, actions: NDArray[Any]) -> None:
        own = (self._rng.random(len(actions)) < self._own_moves) | (self._labels == NO_LABEL)
        super().step_async(np.where(own, actions, self._labels))

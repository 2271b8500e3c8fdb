"""Rewards from a `search` agent's value network, for PPO in a game with a stock.

A game's outcome says little about one move, since the luck of the draws swamps it. Here each turn
is an episode of its own that ends with the draw, and each move earns what it adds to the coach's
value of the position. No luck is left in that. The policy itself never sees the coach.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn, VecEnvWrapper

from solitaire_env import Rules, SolitaireError

from ..counts.candidates import CandidateLister
from ..counts.features import weigh
from ..registry import find_weights, from_weights, versioned
from ..storage.weights import read_weights
from .turns import layers_of, logits_of

_DRAW = 0
_STOCK = int(weigh({"stock": 1}).argmax())


def search_layers(source: str, rules: Rules) -> dict[str, NDArray[Any]]:
    """The value network of a search agent. With no stock the agent needs none, and gets none."""
    if not rules.stock_size and (versioned(source.lower()) or "").startswith("search"):
        return {}
    weights = read_weights(find_weights(source, rules))
    if weights.policy != "search":
        raise SolitaireError(f"a coach or a teacher is a search agent, and {source} is not one")
    from_weights(source, weights)._check(rules)
    return layers_of(weights)


class Coached(VecEnvWrapper):
    def __init__(
        self, env: VecEnv, rules: Rules, layers: dict[str, NDArray[Any]], move_cost: float
    ) -> None:
        super().__init__(env)
        self._lister, self._layers = CandidateLister(rules), layers
        self._move_cost = move_cost

    def reset(self) -> Any:
        observations = self.venv.reset()
        self._values, self._stock = self._judge(observations)
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._drew = actions == _DRAW
        super().step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, done, infos = self.venv.step_wait()
        before, coached = self._values, self._stock & ~done
        self._values, self._stock = self._judge(observations)
        gains = np.where(self._drew, 0, self._values - before - self._move_cost)
        # After the last draw the coach has no opinion, and the env's own rewards need none.
        rewards = np.where(coached, gains, rewards).astype(np.float32)
        return observations, rewards, done | self._drew, infos

    def _judge(self, observations: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Each row's value, as a logit, and whether it has a card to draw."""
        counts = self._lister.contexts(observations)
        return logits_of(self._layers, counts), counts[:, _STOCK] > 0

"""A Stable-Baselines3 model as a policy that `evaluate` can play."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, RulesError


class ModelPlayer:
    """Plays the likeliest action. A model that knows no masks, such as PPO's, gets none."""

    def __init__(self, model: Any) -> None:
        self.name = type(model).__name__
        self._policy = getattr(model, "policy", model)
        self._masked = "action_masks" in inspect.signature(self._policy.predict).parameters
        self.observation = "cards" if len(model.observation_space.shape or ()) == 2 else "flat"

    def _check(self, rules: Rules) -> None:
        encoding, policy = Encoding(rules, self.observation), self._policy
        wanted = (encoding.observation_space.shape, encoding.action_space)
        if (policy.observation_space.shape, policy.action_space) != wanted:
            raise RulesError(f"this {self.name} was trained on other spaces than those of {rules}")

    def __call__(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        options = {"action_masks": np.asarray(masks, bool)} if self._masked else {}
        return self._policy.predict(observations, deterministic=True, **options)[0]

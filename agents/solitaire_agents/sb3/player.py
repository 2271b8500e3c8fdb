"""A Stable-Baselines3 model as a policy that `evaluate` can play."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, RulesError
from solitaire_env.encodings.encoding import KINDS


class ModelPlayer:
    """Plays the likeliest action. A model that knows no masks, such as PPO's, gets none."""

    def __init__(self, model: Any) -> None:
        self.name = type(model).__name__
        self._policy = getattr(model, "policy", model)
        self._masked = "action_masks" in inspect.signature(self._policy.predict).parameters
        forms = {kind: _form(Encoding("fortress", kind).observation_space) for kind in KINDS}
        own = _form(model.observation_space)
        self.observation = next((kind for kind in KINDS if forms[kind] == own), "flat")

    def _check(self, rules: Rules) -> None:
        encoding, policy = Encoding(rules, self.observation), self._policy
        wanted = (_shape(encoding.observation_space), encoding.action_space)
        if (_shape(policy.observation_space), policy.action_space) != wanted:
            raise RulesError(f"this {self.name} was trained on other spaces than those of {rules}")

    def __call__(self, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        options = {"action_masks": np.asarray(masks, bool)} if self._masked else {}
        return self._policy.predict(observations, deterministic=True, **options)[0]


def _shape(space: Any) -> Any:
    return space.shape or {key: part.shape for key, part in space.items()}


def _form(space: Any) -> Any:
    """What tells the kinds of observation apart, whatever the rules."""
    return len(space.shape) if space.shape else set(space)

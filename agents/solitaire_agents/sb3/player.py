"""A Stable-Baselines3 model as a player that `evaluate` can play."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy

from solitaire_env import Rules
from solitaire_env.encodings.kind import take

from ..players import Act
from .inputs import ModelInputs


def model_player(model: Any, statistics: Any = None) -> "ModelPolicy | ModelAgent":
    """A player that feeds a model, or its bare `policy`, as it was fed in training."""
    inputs = ModelInputs(model, statistics)
    recurrent = isinstance(getattr(model, "policy", model), RecurrentActorCriticPolicy)
    return (ModelAgent if recurrent or inputs.has_memory else ModelPolicy)(model, inputs)


class _ModelPlayer:
    """Plays the likeliest action. A model that knows no masks, such as PPO's, gets none."""

    def __init__(self, model: Any, inputs: ModelInputs) -> None:
        self.name, self.observation = type(model).__name__, inputs.kind
        self.policy, self._inputs = getattr(model, "policy", model), inputs
        self._masked = "action_masks" in inspect.signature(self.policy.predict).parameters

    def _check(self, rules: Rules) -> None:
        self._inputs.check(rules)

    def _predict(self, inputs: Any, masks: NDArray[Any], **options: Any) -> tuple[Any, Any]:
        if self._masked:
            options["action_masks"] = np.asarray(masks, bool)
        return self.policy.predict(inputs, deterministic=True, **options)


class ModelPolicy(_ModelPlayer):
    """A model with no memory, which plays many games at once."""

    def __call__(self, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        return self._predict(self._inputs.start()(observations, masks), masks)[0]


class ModelAgent(_ModelPlayer):
    """A model with a hidden state or a stack of frames, which each game starts afresh."""

    def start(self, rules: Rules, rng: np.random.Generator | None = None) -> Act:
        prepare, state = self._inputs.start(), None

        def act(observation: Any, mask: NDArray[Any]) -> int:
            nonlocal state
            inputs = prepare(take(observation, None), mask[None])
            actions, state = self._predict(inputs, mask[None], state=state)
            return int(actions[0])

        return act

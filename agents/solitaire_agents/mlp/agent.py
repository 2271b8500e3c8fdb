"""The `mlp` agent: what Stable-Baselines3's stock `MlpPolicy` computes, with two hidden layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules

from ..common.dense import stacked, through
from ..common.trained import TrainedPolicy
from ..counts.candidates import check_batch
from ..storage.weights import Weights


class Mlp(TrainedPolicy):
    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)
        self._encoding = encoding = Encoding(self._rules)
        [inputs] = encoding.observation_space.shape
        self._actor, self._critic = (
            stacked(
                weights, [f"mlp_extractor.{net}.0", f"mlp_extractor.{net}.2", last], inputs, size
            )
            for net, last, size in (
                ("policy_net", "action_net", encoding.numbering.size),
                ("value_net", "value_net", 1),
            )
        )
        self.shape = {"layers": tuple(layer.outputs for layer in self._actor[:2])}

    def _logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        observations, masks = check_batch(self._encoding, observations, masks)
        return np.where(masks, through(self._actor, np.tanh, observations), -np.inf)

    def _values(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
        observations, _ = check_batch(self._encoding, observations, masks)
        return through(self._critic, np.tanh, observations)[:, 0]

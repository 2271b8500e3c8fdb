"""What `networks.mlp` and `networks.move_scorer` compute, without torch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules

from ..counts.candidates import check_batch, lister_for
from ..storage.weights import Weights
from .layers import Dense, relu, stacked, through
from .network import Array, PlayedNetwork


class NumpyMlp(PlayedNetwork):
    def __init__(self, weights: Weights) -> None:
        self.weights, self._encoding = weights, Encoding(weights.rules)
        [inputs] = self._encoding.observation_space.shape

        def head(hidden: str, last: str, outputs: int) -> list[Dense]:
            names = [f"mlp_extractor.{hidden}.0", f"mlp_extractor.{hidden}.2", last]
            return stacked(weights, names, inputs, outputs)

        self._actor = head("policy_net", "action_net", self._encoding.numbering.size)
        self._critic = head("value_net", "value_net", 1)
        self.shape = {"layers": [layer.outputs for layer in self._actor[:2]]}

    def __call__(self, rules: Rules, observations: Any, masks: Array) -> tuple[Array, Array]:
        observations, masks = check_batch(self._encoding, observations, masks)
        logits = np.where(masks, through(self._actor, np.tanh, observations), -np.inf)
        values = through(self._critic, np.tanh, observations)[:, 0]
        return logits, values / self.weights.reward_scale


class NumpyMoveScorer(PlayedNetwork):
    def __init__(self, weights: Weights) -> None:
        self.weights, lister = weights, lister_for(weights.rules)
        self._unit, inputs = lister.context_weights, lister.input_weights
        self._context = Dense(weights, "scorer.context", len(self._unit), unit=self._unit)
        wide = self._context.outputs
        self._move = Dense(weights, "scorer.move", len(inputs), wide, bias=False, unit=inputs)
        self._hidden = Dense(weights, "scorer.hidden", wide)
        self._out = Dense(weights, "scorer.out", self._hidden.outputs, 1, bias=False)
        self._critic = stacked(weights, [f"value_net.{i}" for i in (0, 2, 4)], len(self._unit), 1)
        self.shape = {"layers": [wide, self._hidden.outputs]}

    def __call__(self, rules: Rules, observations: Any, masks: Array) -> tuple[Array, Array]:
        found = lister_for(rules)(observations, masks)
        rows, moves = found.rows, self._move(found.inputs)
        first = relu(moves + self._context(found.contexts)[rows])
        logits = np.full(np.shape(masks), -np.inf, np.float32)
        logits[rows, found.actions] = self._out(relu(self._hidden(first)))[:, 0] + moves[:, -1]
        return logits, self._values_of(found.contexts)

    def values(self, rules: Rules, observations: Any, masks: Array) -> Array:
        return self._values_of(lister_for(rules).contexts(observations))

    def _values_of(self, contexts: NDArray[np.uint8]) -> Array:
        return through(self._critic, relu, contexts * self._unit)[:, 0] / self.weights.reward_scale

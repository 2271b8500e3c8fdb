"""The `ppo` agent: what `sb3.MoveScoringPolicy` computes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules

from ..common.dense import Dense, relu, stacked, through
from ..common.trained import TrainedPolicy
from ..counts.candidates import lister_for
from ..kernels.layers import add_sparse_product
from ..storage.weights import Weights


class MoveScorer(TrainedPolicy):
    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)
        lister = lister_for(self._rules)
        self._unit, inputs = lister.context_weights, lister.input_weights
        self._context = Dense(weights, "scorer.context", len(self._unit), unit=self._unit)
        wide = self._context.outputs
        [move] = weights.layers({"scorer.move.weight": (wide, len(inputs))})
        self._move = np.ascontiguousarray((move * inputs).T, np.float32)
        self._hidden = Dense(weights, "scorer.hidden", wide)
        self._out = Dense(weights, "scorer.out", self._hidden.outputs, 1, bias=False)
        self._critic = stacked(weights, [f"value_net.{i}" for i in (0, 2, 4)], len(self._unit), 1)
        self.shape = {"layers": (wide, self._hidden.outputs)}

    def _logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        found = lister_for(rules)(observations, masks)
        rows, moves = found.rows, np.zeros((len(found.inputs), self._move.shape[1]), np.float32)
        add_sparse_product(moves, found.inputs, self._move, False)
        first = relu(moves + self._context(found.contexts)[rows])
        logits = np.full(np.shape(masks), -np.inf, np.float32)
        logits[rows, found.actions] = self._out(relu(self._hidden(first)))[:, 0] + moves[:, -1]
        return logits

    def _values(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
        contexts = lister_for(rules).contexts(observations)
        return through(self._critic, relu, contexts * self._unit)[:, 0]

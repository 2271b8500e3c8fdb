"""The `ppo` agent: what `MoveScoringPolicy`, in policy.py, computes."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules

from ..common.layers import Dense, add_sparse_product, relu, stacked, through
from ..common.recipe import TwoWidths
from ..common.trained import TrainedPolicy
from ..counts.candidates import Candidates, lister_for
from ..mlp.agent import MlpRecipe
from ..storage.weights import Weights


@dataclasses.dataclass(frozen=True)
class MoveScoringRecipe(MlpRecipe):
    summary = "scores each move from hand-made counts"
    with_stock: ClassVar[Mapping[str, Any]] = {**MlpRecipe.with_stock, "learning_rate": 3e-3}

    learning_rate: float = 2e-3
    layers: TwoWidths = (64, 32)

    def trainer(self) -> Any:
        from .trainer import MoveScoringTrainer

        return MoveScoringTrainer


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
        return self._scores(lister_for(rules)(observations, masks), masks)

    def _values(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
        return self._critic_of(lister_for(rules).contexts(observations))

    def _forward(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> tuple[Any, Any]:
        found = lister_for(rules)(observations, masks)
        return self._scores(found, masks), self._critic_of(found.contexts)

    def _scores(self, found: Candidates, masks: NDArray[Any]) -> NDArray[Any]:
        rows, moves = found.rows, np.zeros((len(found.inputs), self._move.shape[1]), np.float32)
        add_sparse_product(moves, found.inputs, self._move, False)
        first = relu(moves + self._context(found.contexts)[rows])
        logits = np.full(np.shape(masks), -np.inf, np.float32)
        logits[rows, found.actions] = self._out(relu(self._hidden(first)))[:, 0] + moves[:, -1]
        return logits

    def _critic_of(self, contexts: NDArray[np.uint8]) -> NDArray[np.float32]:
        return through(self._critic, relu, contexts * self._unit)[:, 0]

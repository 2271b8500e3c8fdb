"""Trained policies, played without torch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, RulesError

from ..kernels.layers import add_product, add_sparse_product
from ..networks.candidates import CandidateLister, check_batch
from ..players import BuiltInPolicy
from ..storage.weights import Weights


def check_game(name: str, trained_on: Rules, rules: Rules) -> None:
    """Refuse a game whose spaces are not those that a network learnt. Switches may differ."""
    old, new = Encoding(trained_on), Encoding(rules)
    if (old.observation_space, old.action_space) != (new.observation_space, new.action_space):
        raise RulesError(f"{name} was trained on {trained_on}, and cannot play {rules}")


def _dense(inputs: NDArray[Any], weights: NDArray[Any], bias: Any = 0) -> NDArray[np.float32]:
    totals = np.empty((len(inputs), weights.shape[1]), np.float32)
    totals[:] = bias
    add_product(totals, inputs, weights)
    return totals


def _by_input(weights: NDArray[Any], units: Any = 1) -> NDArray[np.float32]:
    """Torch's matrix as `_dense` takes it."""
    return np.ascontiguousarray((weights * units).T, np.float32)


class _Network(BuiltInPolicy):
    def __init__(self, name: str, weights: Weights) -> None:
        self.name, self.card = name, weights.card
        self._rules = weights.rules
        self._listers: dict[Rules, CandidateLister] = {}

    def _check(self, rules: Rules) -> None:
        self._lister(rules)

    def _lister(self, rules: Rules) -> CandidateLister:
        if rules not in self._listers:
            check_game(self.name, self._rules, rules)
            self._listers[rules] = CandidateLister(rules)
        return self._listers[rules]


class MoveScorer(_Network):
    """What `sb3.MoveScoringPolicy` computes."""

    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)
        lister = self._lister(self._rules)
        inputs, contexts = len(lister.input_weights), len(lister.context_weights)
        biases = weights.layers({"scorer.context.bias": (-1,), "scorer.hidden.bias": (-1,)})
        wide, narrow = map(len, biases)
        move, context, hidden, out = weights.layers(
            {
                "scorer.move.weight": (wide, inputs),
                "scorer.context.weight": (wide, contexts),
                "scorer.hidden.weight": (narrow, wide),
                "scorer.out.weight": (1, narrow),
            }
        )
        self._context_bias, self._hidden_bias = biases
        self._move = _by_input(move, lister.input_weights)
        self._context = _by_input(context, lister.context_weights)
        self._hidden, self._out = _by_input(hidden), _by_input(out)

    def _logits(
        self, rules: Rules, observations: NDArray[Any], masks: NDArray[Any]
    ) -> NDArray[Any]:
        found = self._lister(rules)(observations, masks)
        rows = found.rows
        contexts = _dense(found.contexts.astype(np.float32), self._context, self._context_bias)
        moves = np.zeros((len(rows), self._move.shape[1]), np.float32)
        add_sparse_product(moves, found.inputs, self._move, False)
        first = np.maximum(moves + contexts[rows], 0)
        second = np.maximum(_dense(first, self._hidden, self._hidden_bias), 0)
        logits = np.full(np.shape(masks), -np.inf, np.float32)
        logits[rows, found.actions] = _dense(second, self._out)[:, 0] + moves[:, -1]
        return logits


class Mlp(_Network):
    """What SB3's stock `MlpPolicy` computes, with two hidden layers."""

    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)
        encoding = Encoding(self._rules)
        width = encoding.observation_space.shape[0]
        self._layers = []
        for layer in ("mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net"):
            [bias] = weights.layers(
                {f"{layer}.bias": (encoding.numbering.size if layer == "action_net" else -1,)}
            )
            [matrix] = weights.layers({f"{layer}.weight": (len(bias), width)})
            self._layers.append((_by_input(matrix), bias))
            width = len(bias)

    def _logits(
        self, rules: Rules, observations: NDArray[Any], masks: NDArray[Any]
    ) -> NDArray[Any]:
        values, masks = check_batch(self._lister(rules).encoding, observations, masks)
        for layer in self._layers[:-1]:
            values = np.tanh(_dense(values, *layer))
        return np.where(masks, _dense(values, *self._layers[-1]), -np.inf)

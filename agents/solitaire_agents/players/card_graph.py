"""What `networks.card_graph` computes, without torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_env import Rules
from solitaire_env.encodings.graph import (
    CARD_FACTS,
    KIND,
    KIND_FACTS,
    MOVE_TYPE,
    MOVE_TYPES,
    RANK,
    TABLE_FACTS,
)
from solitaire_env.encodings.kind import take

from ..storage.weights import Weights
from .layers import Dense, add_rows, relu, stacked, through
from .network import Array, PlayedNetwork

_MERCI = MOVE_TYPES.index("merci")
_GAMES_AT_ONCE = 32  # so that their cards stay in the processor's cache


class NumpyCardGraph(PlayedNetwork):
    observation = "graph"

    def __init__(self, weights: Weights) -> None:
        self.weights, self.sums_mercis = weights, not weights.card.get("q_values")

        def facts(layer: str, columns: Mapping[str, int], outputs: int) -> Dense:
            [unit] = weights.layers({f"{layer}.unit": (len(columns),)})
            return Dense(weights, layer, len(columns), outputs, unit=unit)

        self._card = facts("card", CARD_FACTS, -1)
        width = self._card.outputs
        message, head = (width + 1) // 2, 2 * width
        self._kind = facts("kind", KIND_FACTS, message)
        self._table = facts("table", TABLE_FACTS, width)
        rounds = max(1, sum(key.endswith(".say.weight") for key in weights.arrays))
        self._rounds = [
            (
                Dense(weights, f"rounds.{number}.say", width, message),
                Dense(weights, f"rounds.{number}.own", width, width),
                Dense(weights, f"rounds.{number}.hear", 6 * message, width, bias=False),
            )
            for number in range(rounds)
        ]
        self._summary = Dense(weights, "summary", 2 * width + message, head)
        self._critic = stacked(weights, ["value.0", "value.2"], head, 1)
        self._move = Dense(weights, "move", 3 * width + len(MOVE_TYPES) + head, head)
        self._score = Dense(weights, "score", head, 1, bias=False)
        self._gate = Dense(weights, "gate", head, 1)
        self._pick = Dense(weights, "pick", width, message)
        self._place = Dense(weights, "place", width, message)
        [self._apart] = weights.layers({"apart": (103,)})
        self.shape = {"width": width, "rounds": rounds}

    def check(self, name: str, rules: Rules) -> None:
        """The same weights play any rules."""

    def __call__(self, rules: Rules, observations: Any, masks: Array) -> tuple[Array, Array]:
        return self._run(observations, _allowed(observations, masks))

    def values(self, rules: Rules, observations: Any, masks: Array) -> Array:
        return self._run(observations, np.zeros(masks.shape, bool))[1]

    def _run(self, seen: dict[str, Array], allowed: Array) -> tuple[Array, Array]:
        logits = np.where(allowed, np.float32(0), np.float32(-np.inf))
        values = np.zeros(len(allowed), np.float32)
        for first in range(0, len(allowed), _GAMES_AT_ONCE):
            rows = slice(first, first + _GAMES_AT_ONCE)
            part = take(seen, rows)
            cards, number, summary = self._encode(part)
            game, action, scores = self._scores(part, allowed[rows], cards, number, summary)
            logits[first + game, action] = scores
            values[rows] = through(self._critic, relu, summary)[:, 0]
        return logits, values / self.weights.reward_scale

    def _scores(
        self, seen: dict[str, Array], allowed: Array, cards: Array, number: Array, summary: Array
    ) -> tuple[Array, Array, Array]:
        """The game, the action and the logit of each allowed move."""
        game, action = (allowed & (seen["moves"][..., MOVE_TYPE] > 0)).nonzero()
        move = seen["moves"][game, action]
        rows, merci = number[game[:, None], move[:, :MOVE_TYPE]], move[:, MOVE_TYPE] == _MERCI
        inputs = [
            cards[rows[~merci]].reshape(-1, 3 * cards.shape[1]),
            np.eye(len(MOVE_TYPES), dtype=np.float32)[move[~merci, MOVE_TYPE]],
            summary[game[~merci]],
        ]
        scores = np.empty(len(game), np.float32)
        scores[~merci] = self._score(relu(self._move(np.concatenate(inputs, 1))))[:, 0]
        if merci.any():
            its_game, (moved, _, covered) = game[merci], rows[merci].T
            pick, place = self._pick(cards).take(moved, 0), self._place(cards).take(covered, 0)
            kinds = seen["links"][its_game[:, None], move[merci, ::2], KIND].astype(int)
            pairs = (pick[:, 1:] * place[:, 1:]).sum(1) + pick[:, 0] + place[:, 0]
            pairs += 10 * self._apart[51 + kinds[:, 0] - kinds[:, 1]] * (covered > 0)
            _, firsts, group = np.unique(its_game, return_index=True, return_inverse=True)
            pairs -= np.maximum.reduceat(pairs, firsts)[group]
            pairs -= np.log(np.bincount(group, np.exp(pairs)))[group]
            scores[merci] = pairs + self._gate(summary)[its_game, 0]
        return game, action, scores

    def _encode(self, seen: dict[str, Array]) -> tuple[Array, Array, Array]:
        present = seen["cards"][..., RANK] > 0
        game, row = present.nonzero()
        number = present.cumsum().reshape(present.shape) * present
        under, over, kind, _ = seen["links"][game, row].astype(np.int64).T
        kind_of = 52 * game + kind
        own_kind = 1 + len(game) + kind_of
        neighbours = [
            number[game, under],
            number[game, over],
            own_kind,
            (own_kind - 4) * (kind >= 4),
            (own_kind + 4) * (kind < 48),
            1 + len(game) + 52 * len(present) + game,
        ]
        edge_index = np.stack(neighbours, 1)

        table = self._table(seen["table"])
        kinds = relu(self._kind(seen["kinds"].reshape(-1, len(KIND_FACTS))))
        cards = relu(self._card(seen["cards"][game, row]) + table[game])
        game_of_kind, no_message = np.arange(len(kinds)) // 52, np.zeros_like(kinds[:1])
        for message, update, aggregate in self._rounds:
            sent, by_kind = relu(message(cards)), kinds.copy()
            add_rows(by_kind, kind_of, sent)
            by_table = _sums(by_kind, game_of_kind, len(table)) / 52
            received = np.concatenate([no_message, sent, by_kind, by_table]).take(edge_index, 0)
            cards += relu(update(cards) + aggregate(received))
        means = [
            _sums(rows, of, len(table)) / 52 for rows, of in ((cards, game), (kinds, game_of_kind))
        ]
        summary = relu(self._summary(np.concatenate([means[0], table, means[1]], 1)))
        return np.concatenate([np.zeros_like(table[:1]), cards]), number, summary


def _allowed(seen: dict[str, Array], masks: Array) -> Array:
    """A game that is over allows every action, as its mask does."""
    unmasked = masks != 0
    allowed = unmasked & (seen["moves"][..., MOVE_TYPE] > 0)
    return np.where(allowed.any(1, keepdims=True), allowed, unmasked)


def _sums(rows: Array, game_of_row: Array, games: int) -> Array:
    totals = np.zeros((games, rows.shape[1]), np.float32)
    add_rows(totals, np.ascontiguousarray(game_of_row), rows)
    return totals

"""The `graph` agent: what networks/card_graph.py computes, line for line, without torch."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, SolitaireError
from solitaire_env.encodings.graph import CARD_FACTS, KIND_FACTS, MOVE_TYPES, TABLE_FACTS
from solitaire_env.encodings.kind import take

from ..common.dense import Dense, relu, stacked, through
from ..common.trained import TrainedPolicy
from ..kernels.dense import add_rows
from ..storage.weights import Weights

Array = NDArray[Any]
_MERCI = MOVE_TYPES.index("merci")
_GAMES_AT_ONCE = 32  # so that their cards stay in the processor's cache


class Graph(TrainedPolicy):
    observation = "graph"
    plays_any_rules = True

    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)

        def facts(layer: str, columns: Mapping[str, int], outputs: int) -> Dense:
            [unit] = weights.layers({f"net.{layer}.unit": (len(columns),)})
            return Dense(weights, f"net.{layer}", len(columns), outputs, unit=unit)

        self._card = facts("card", CARD_FACTS, -1)
        width = self._card.outputs
        message, head = (width + 1) // 2, 2 * width
        self._kind = facts("kind", KIND_FACTS, message)
        self._table = facts("table", TABLE_FACTS, width)
        rounds = max(1, sum(key.endswith(".say.weight") for key in weights.arrays))
        self._rounds = [
            (
                Dense(weights, f"net.rounds.{number}.say", width, message),
                Dense(weights, f"net.rounds.{number}.own", width, width),
                Dense(weights, f"net.rounds.{number}.hear", 6 * message, width, bias=False),
            )
            for number in range(rounds)
        ]
        self._summary = Dense(weights, "net.summary", 2 * width + message, head)
        self._critic = stacked(weights, ["net.value.0", "net.value.2"], head, 1)
        self._move = Dense(weights, "net.move", 3 * width + len(MOVE_TYPES) + head, head)
        self._score = Dense(weights, "net.score", head, 1, bias=False)
        self._gate = Dense(weights, "net.gate", head, 1)
        self._pick = Dense(weights, "net.pick", width, message)
        self._place = Dense(weights, "net.place", width, message)
        [self._apart] = weights.layers({"net.apart": (103,)})
        self.shape = {"width": width, "rounds": rounds}

    def _logits(self, rules: Rules, observations: Any, masks: Array) -> Array:
        seen, allowed = _checked(rules, observations, masks)
        return self._judge(seen, allowed, np.arange(len(allowed)))

    def _choose(self, rules: Rules, observations: Any, masks: Array) -> NDArray[np.int64]:
        seen, allowed = _checked(rules, observations, masks)
        logits = self._judge(seen, allowed, np.flatnonzero(allowed.sum(1) > 1))
        is_merci = seen["moves"][..., 3] == _MERCI
        if not is_merci.any():
            return logits.argmax(1)
        mercis = np.where(is_merci, logits, -np.inf)
        total = np.exp(mercis - logits.max(1, keepdims=True)).sum(1)
        return np.where(total > 1, mercis.argmax(1), logits.argmax(1))

    def _values(self, rules: Rules, observations: Any, masks: Array) -> NDArray[np.float32]:
        seen, _ = _checked(rules, observations, masks)
        values = np.empty(len(masks), np.float32)
        for part in _parts(np.arange(len(masks))):
            values[part] = through(self._critic, relu, self._read(take(seen, part))[2])[:, 0]
        return values

    def _judge(self, seen: dict[str, Array], allowed: Array, games: Array) -> Array:
        """The logits of some games. In the others, all allowed actions are alike."""
        logits = np.where(allowed, np.float32(0), np.float32(-np.inf))
        for part in _parts(games):
            game, action, scores = self._scores(take(seen, part), allowed[part])
            logits[part[game], action] = scores
        return logits

    def _scores(self, seen: dict[str, Array], allowed: Array) -> tuple[Array, Array, Array]:
        """The game, the action and the logit of each allowed move."""
        cards, number, summary = self._read(seen)
        game, action = (allowed & (seen["moves"][..., 3] > 0)).nonzero()
        move = seen["moves"][game, action]
        rows, merci = number[game[:, None], move[:, :3]], move[:, 3] == _MERCI
        inputs = [
            cards[rows[~merci]].reshape(-1, 3 * cards.shape[1]),
            np.eye(len(MOVE_TYPES), dtype=np.float32)[move[~merci, 3]],
            summary[game[~merci]],
        ]
        scores = np.empty(len(game), np.float32)
        scores[~merci] = self._score(relu(self._move(np.concatenate(inputs, 1))))[:, 0]
        if merci.any():
            its_game, (moved, _, covered) = game[merci], rows[merci].T
            pick, place = self._pick(cards).take(moved, 0), self._place(cards).take(covered, 0)
            kinds = seen["links"][its_game[:, None], move[merci, ::2], 2].astype(int)
            pairs = (pick[:, 1:] * place[:, 1:]).sum(1) + pick[:, 0] + place[:, 0]
            pairs += 10 * self._apart[51 + kinds[:, 0] - kinds[:, 1]] * (covered > 0)
            _, firsts, group = np.unique(its_game, return_index=True, return_inverse=True)
            pairs -= np.maximum.reduceat(pairs, firsts)[group]
            pairs -= np.log(np.bincount(group, np.exp(pairs)))[group]
            scores[merci] = pairs + self._gate(summary)[its_game, 0]
        return game, action, scores

    def _read(self, seen: dict[str, Array]) -> tuple[Array, Array, Array]:
        present = seen["cards"][..., 0] > 0
        game, row = present.nonzero()
        number = present.cumsum().reshape(present.shape) * present
        under, over, kind, _ = seen["links"][game, row].astype(np.int64).T
        kind_of = 52 * game + kind
        own_kind = 1 + len(game) + kind_of
        heard_from = [
            number[game, under],
            number[game, over],
            own_kind,
            (own_kind - 4) * (kind >= 4),
            (own_kind + 4) * (kind < 48),
            1 + len(game) + 52 * len(present) + game,
        ]
        sources = np.stack(heard_from, 1)

        table = self._table(seen["table"])
        kinds = relu(self._kind(seen["kinds"].reshape(-1, len(KIND_FACTS))))
        cards = relu(self._card(seen["cards"][game, row]) + table[game])
        game_of_kind, silence = np.arange(len(kinds)) // 52, np.zeros_like(kinds[:1])
        for say, own, hear in self._rounds:
            said, by_kind = relu(say(cards)), kinds.copy()
            add_rows(by_kind, kind_of, said)
            by_table = _sums(by_kind, game_of_kind, len(table)) / 52
            heard = np.concatenate([silence, said, by_kind, by_table]).take(sources, 0)
            cards += relu(own(cards) + hear(heard))
        means = [
            _sums(rows, of, len(table)) / 52 for rows, of in ((cards, game), (kinds, game_of_kind))
        ]
        summary = relu(self._summary(np.concatenate([means[0], table, means[1]], 1)))
        return np.concatenate([np.zeros_like(table[:1]), cards]), number, summary


_encoding = functools.lru_cache(maxsize=32)(Encoding)


def _checked(rules: Rules, observations: Any, masks: Any) -> tuple[dict[str, Array], Array]:
    """The batch, and its allowed actions. A game that is over allows all, as its mask does."""
    seen = _encoding(rules, "graph").kind.checked(observations, batch=True)
    legal = seen["moves"][..., 3] > 0
    if masks.shape != legal.shape:
        raise SolitaireError(f"expected masks of shape {legal.shape}, not {masks.shape}")
    unmasked = masks != 0
    allowed = unmasked & legal
    return seen, np.where(allowed.any(1, keepdims=True), allowed, unmasked)


def _parts(games: Array) -> list[Array]:
    return [games[first : first + _GAMES_AT_ONCE] for first in range(0, len(games), _GAMES_AT_ONCE)]


def _sums(rows: Array, game_of_row: Array, games: int) -> Array:
    totals = np.zeros((games, rows.shape[1]), np.float32)
    add_rows(totals, np.ascontiguousarray(game_of_row), rows)
    return totals

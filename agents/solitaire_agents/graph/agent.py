"""The `graph` agent: what network.py computes, without torch."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules, SolitaireError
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

from ..common.layers import Dense, add_rows, relu, stacked, through
from ..common.recipe import PositiveShare, PPORecipe, Share, Size, Width, between, choice
from ..common.trained import TrainedPolicy
from ..storage.weights import Weights

Array = NDArray[Any]
_MERCI = MOVE_TYPES.index("merci")
_GAMES_AT_ONCE = 32  # so that their cards stay in the processor's cache


@dataclasses.dataclass(frozen=True)
class GraphRecipe(PPORecipe):
    summary = "learns from the cards alone"
    observation = "graph"
    shape = ("width", "rounds")
    with_stock: ClassVar[Mapping[str, Any]] = {
        "rounds": 3,
        "play_out": 1.0,
        "learning_rate": 2e-3,
        "entropy": 0.025,
        "value_weight": 1.0,
        "reward_scale": 10.0,
        "move_cost": 4e-4,
    }

    learning_rate: float = 3.5e-3
    envs: Annotated[int, between(2, 16_384)] = 256
    rollout: Annotated[int, between(2, 4096)] = 16
    batch: Size = 256
    epochs: int = 1
    entropy: float = 0.01
    move_cost: float = 5e-4
    value_weight: float = 4.0
    decay: PositiveShare = 0.67
    play_out: PositiveShare = 0.15
    sample_share: PositiveShare = 0.5
    optimizer: Annotated[str, choice("soap", "adam")] = "soap"
    width: Annotated[int, between(2, 1024)] = 32
    rounds: Annotated[int, between(1, 64)] = 5
    teacher: str = ""  # a search agent to imitate, by DAgger
    teacher_width: Width = 300
    own_moves: Share = 0.3  # with a teacher, the share of moves that the policy plays
    regret: float = 0.0  # this and the next are the weights of auxiliary losses; see losses.py
    dead_ends: float = 0.0
    regret_rollouts: Annotated[int, between(0, 10_000)] = 0  # past the draw, as in `search-v1`

    def trainer(self) -> Any:
        from .trainer import GraphTrainer

        return GraphTrainer

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A teacher's labels cost more than the network's calls, so by default none is dropped."""
        keep_all = {"play_out": 1, "sample_share": 1} if changes.get("teacher") else {}
        return super().changed(keep_all | dict(changes))

    @property
    def teacher_name(self) -> str:
        return self.teacher

    @property
    def is_taught(self) -> bool:
        return bool(self.teacher or self.dead_ends)

    def check(self, rules: Rules) -> None:
        super().check(rules)
        if self.dead_ends and rules.stock_size:
            raise SolitaireError(f"{rules} has a stock, and dead_ends needs every card in view")
        if self.regret and not (self.teacher and rules.stock_size):
            raise SolitaireError("regret needs a teacher, and a game with a stock")
        if self.regret_rollouts and not self.regret:
            raise SolitaireError("regret_rollouts needs a weight for regret, such as regret=50")


def with_reward_scale(weights: Weights, scale: float) -> Weights:
    """The same policy, with a critic that expects rewards multiplied by `scale`."""
    factor = np.float32(scale / weights.reward_scale)
    last = {key: weights.arrays[key] * factor for key in ("net.value.2.weight", "net.value.2.bias")}
    return Weights(weights.card | {"reward_scale": scale}, weights.arrays | last)


class GraphAgent(TrainedPolicy):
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
        return self._forward(rules, observations, masks)[0]

    def _forward(self, rules: Rules, observations: Any, masks: Array) -> tuple[Array, Array]:
        return self._run(observations, _allowed(observations, masks), np.arange(len(masks)))

    def _choose(self, rules: Rules, observations: Any, masks: Array) -> NDArray[np.int64]:
        seen = self._checked_batch(rules, observations, masks)
        allowed = _allowed(seen, masks)
        logits, _ = self._run(seen, allowed, np.flatnonzero(allowed.sum(1) > 1))
        is_merci = seen["moves"][..., MOVE_TYPE] == _MERCI
        if not is_merci.any():
            return logits.argmax(1)
        mercis = np.where(is_merci, logits, -np.inf)
        total = np.exp(mercis - logits.max(1, keepdims=True)).sum(1)
        return np.where(total > 1, mercis.argmax(1), logits.argmax(1))

    def _values(self, rules: Rules, observations: Any, masks: Array) -> NDArray[np.float32]:
        return self._run(observations, np.zeros(masks.shape, bool), np.arange(len(masks)))[1]

    def _run(self, seen: dict[str, Array], allowed: Array, games: Array) -> tuple[Array, Array]:
        """The logits and values of some games. In the others, all allowed actions are alike."""
        logits = np.where(allowed, np.float32(0), np.float32(-np.inf))
        values = np.zeros(len(allowed), np.float32)
        for first in range(0, len(games), _GAMES_AT_ONCE):
            rows = games[first : first + _GAMES_AT_ONCE]
            part = take(seen, rows)
            cards, number, summary = self._encode(part)
            game, action, scores = self._scores(part, allowed[rows], cards, number, summary)
            logits[rows[game], action] = scores
            values[rows] = through(self._critic, relu, summary)[:, 0]
        return logits, values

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

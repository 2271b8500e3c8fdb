"""A network that learns any variant from the graph observation. Copy it and change it.

Each card on the table is a vector. For a few rounds it listens to its neighbours and adds what it
makes of them to itself. All cards share the same weights, so what is learnt about one holds for
all. A move is then scored from the vectors of its cards. docs/graph-observation.md describes
what it reads.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from solitaire_env import SolitaireError
from solitaire_env.encodings.graph import (
    CARD_FACTS,
    KIND,
    KIND_FACTS,
    MOVE_TYPE,
    MOVE_TYPES,
    RANK,
    TABLE_FACTS,
)

#: The logit of a masked action. Logits are float32 under autocast too, as float16 cannot hold it.
MASKED = -1e9
MERCI = MOVE_TYPES.index("merci")
# The 52 kinds of card, and then a rank of zeros between one game's kings and the next one's aces.
KIND_ROWS = 56


class _Facts(nn.Linear):
    """A first layer that brings large counts down to the size of the yes-or-no facts."""

    unit: Tensor

    def __init__(self, highest: Mapping[str, int], width: int) -> None:
        super().__init__(len(highest), width)
        self.register_buffer("unit", (3 / torch.tensor([*highest.values()])).clamp(max=1))

    def forward(self, facts: Tensor) -> Tensor:
        return F.linear(facts.to(self.unit), self.weight * self.unit, self.bias)


class _Edges(NamedTuple):
    """Where a batch's cards find their neighbours. The copies of a card in one game are a group."""

    kind: Tensor  # of each card: its row among the kinds of all the games
    has_under: Tensor  # of each card: 1 if it lies on the card in the row before, or else 0
    group: Tensor  # of each card
    game: Tensor  # of each group
    suit: Tensor  # of each group: the rows of its kind, and of the next ranks down and up

    @classmethod
    def of(cls, game: Tensor, kind: Tensor, has_under: Tensor, games: int) -> "_Edges":
        kind = KIND_ROWS * game + kind
        own, group = kind.unique(return_inverse=True)
        suit = torch.stack([own, own - 4, own + 4], 1) % (KIND_ROWS * games)  # four kinds a rank
        return cls(kind, has_under[:, None], group, own // KIND_ROWS, suit.flatten())


class _Round(nn.Module):
    """One round of message passing. The names of its layers are keys of stored weights.

    A card has six neighbours: the cards under and over it, all copies of itself and of the next
    ranks of its suit down and up, and the whole table. Each has its own block of `hear`.
    """

    def __init__(self, width: int, message: int) -> None:
        super().__init__()
        self.say = nn.Linear(width, message)
        self.own = nn.Linear(width, width)
        self.hear = nn.Linear(6 * message, width, bias=False)

    def forward(self, cards: Tensor, kinds: Tensor, edges: _Edges) -> Tensor:
        messages = self.say(cards).relu_()
        by_kind = kinds.index_add(0, edges.kind, messages)
        by_game = by_kind.unflatten(0, (-1, KIND_ROWS)).sum(1) / 52

        # Autocast leaves in-place products alone, so their weights are cast here.
        size, own = messages.shape[1], self.own.weight.T.to(messages)
        under, over, suit, table = self.hear.weight.T.to(own).split([size, size, 3 * size, size])
        # The cards of a group have the same last four neighbours: aggregate those once.
        shared = self.own.bias.addmm(by_game, table).index_select(0, edges.game)
        shared.addmm_(by_kind.index_select(0, edges.suit).view(-1, 3 * size), suit)

        # A pile's cards are consecutive rows, so a shift by one passes messages along it.
        update = shared.index_select(0, edges.group)
        update.addmm_(messages.roll(1, 0) * edges.has_under, under)
        update.addmm_((messages * edges.has_under).roll(-1, 0), over)
        return cards + update.addmm_(cards, own).relu_()


class CardGraphNet(nn.Module):
    """Logits and values from graph observations, for any rules and on any device.

    A card is a vector of `width` numbers, which `rounds` rounds of messages improve.
    """

    def __init__(self, width: int = 32, rounds: int = 5) -> None:
        super().__init__()
        message, head = (width + 1) // 2, 2 * width
        self.card = _Facts(CARD_FACTS, width)
        self.kind = _Facts(KIND_FACTS, message)
        self.table = _Facts(TABLE_FACTS, width)
        self.rounds = nn.ModuleList(_Round(width, message) for _ in range(rounds))
        self.summary = nn.Linear(2 * width + message, head)
        self.value = nn.Sequential(nn.Linear(head, head), nn.ReLU(), nn.Linear(head, 1))
        self.move = nn.Linear(3 * width + len(MOVE_TYPES) + head, head)
        self.score = nn.Linear(head, 1, bias=False)
        self.gate = nn.Linear(head, 1)
        self.pick = nn.Linear(width, message)
        self.place = nn.Linear(width, message)
        self.apart = nn.Parameter(torch.zeros(103))  # by the difference of two cards' kinds
        with torch.no_grad():  # at first, all moves are about as likely
            for layer in (self.score, self.gate, self.pick, self.place):
                layer.weight.mul_(0.2)

    def forward(self, observations: Mapping[str, Tensor], masks: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of shape (n, actions), hugely negative where masked, and values of shape (n,)."""
        _check(observations["cards"], masks)
        cards, number, summary = self._encode(observations)
        moves = observations["moves"]
        types = moves[..., MOVE_TYPE].contiguous()
        allowed = masks.bool() & types.bool()
        mercis = allowed & (types == MERCI)

        game, action = (allowed & ~mercis).nonzero(as_tuple=True)
        move = moves[game, action].long()
        its_cards = cards.index_select(0, number[game[:, None], move[:, :MOVE_TYPE]].flatten())
        inputs = [
            its_cards.view(len(move), 3 * cards.shape[1]),
            F.one_hot(move[:, MOVE_TYPE], len(MOVE_TYPES)).to(cards.dtype),
            summary.index_select(0, game),
        ]
        logits = self.apart.new_full(allowed.shape, MASKED)
        logits[game, action] = self.score(self.move(torch.cat(inputs, 1)).relu_())[:, 0].to(logits)

        # There can be 500 mercis to a handful of other moves. They share one logit, the gate, so
        # that together they begin as likely as one move.
        [game] = mercis.any(1).nonzero(as_tuple=True)
        if len(game) or torch.is_grad_enabled():  # DistributedDataParallel needs every gradient
            kinds = observations["links"][game, :, KIND].long()
            scores = self._mercis(cards, number[game], kinds, moves[game].long())
            shares = scores.masked_fill(~mercis[game], MASKED).log_softmax(1)
            logits[game] = torch.where(
                mercis[game], shares + self.gate(summary[game]), logits[game]
            )
        return logits, self.value(summary)[:, 0].to(logits)

    def _encode(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The vectors of all the batch's cards; where each row's is; and each game's summary."""
        present = observations["cards"][..., RANK].bool()
        number = present.flatten().cumsum(0).view_as(present) * present  # 0 is no card
        [rows] = present.flatten().nonzero(as_tuple=True)
        game = rows // present.shape[1]
        under, _, kind, _ = observations["links"].flatten(0, 1).index_select(0, rows).long().T

        table = self.table(observations["table"])
        kinds = self.kind(observations["kinds"]).relu_()
        facts = observations["cards"].flatten(0, 1).index_select(0, rows)
        cards = (self.card(facts) + table.index_select(0, game)).relu_()
        padded = F.pad(kinds, (0, 0, 0, KIND_ROWS - 52)).flatten(0, 1)
        edges = _Edges.of(game, kind, (under > 0).to(cards), len(table))
        for round_ in self.rounds:
            cards = round_(cards, padded, edges)
        total = torch.zeros_like(table).index_add(0, game, cards) / 52
        summary = self.summary(torch.cat([total, table, kinds.mean(1)], 1)).relu_()
        return F.pad(cards, (0, 0, 1, 0)), number, summary

    def _mercis(self, cards: Tensor, number: Tensor, kinds: Tensor, moves: Tensor) -> Tensor:
        """A score for each action, from how well the card it moves suits the card it covers."""
        rows = cards.index_select(0, number.flatten()).unflatten(0, number.shape)
        pick, place = self.pick(rows), self.place(rows)
        pairs = pick[..., 1:] @ place[..., 1:].mT + pick[..., :1] + place[..., :1].mT
        moved, covered = moves[..., 0], moves[..., 2]
        apart = 51 + kinds.gather(1, moved) - kinds.gather(1, covered)
        relation = self.apart.expand(len(apart), -1).gather(1, apart) * (covered > 0)
        return pairs.flatten(1).gather(1, moved * pairs.shape[1] + covered) + 10 * relation


def _check(cards: Tensor, masks: Tensor) -> None:
    if masks.dtype != torch.bool and (masks != masks.bool()).any():
        raise SolitaireError("a mask holds zeros and ones, with 1 for an allowed action")
    if cards.is_floating_point() and (cards != cards.round().abs()).any():
        raise SolitaireError(
            "CardGraphNet reads the graph observation unscaled: use VecNormalize(norm_obs=False)"
        )

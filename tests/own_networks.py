"""Small networks, as users would write them."""

import torch
from torch import nn

from solitaire_agents.networks import gate_mercis
from solitaire_env import Encoding


class Small(nn.Module):
    """On the graph observation, for any rules."""

    def __init__(self, width=8):
        super().__init__()
        self.card, self.move = nn.Linear(16, width), nn.Linear(width, 6)
        self.value = nn.Linear(width, 2)

    def encode(self, cards):
        return self.card(cards / 4).relu()

    def forward(self, observations, masks):
        assert masks.dtype == torch.bool and len(observations) == 5
        cards, moves = self.encode(observations["cards"]), observations["moves"].long()
        logits = self.move(cards).flatten(1).gather(1, 6 * moves[..., 0] + moves[..., 3])
        gate, values = self.value(cards.mean(1)).unbind(1)
        return gate_mercis(logits, gate, masks, observations), values


class Flat(nn.Module):
    observation = "flat"

    def __init__(self, rules, width=8):
        super().__init__()
        encoding, self.rules = Encoding(rules), rules
        self.first = nn.Linear(encoding.observation_space.shape[0], width)
        self.last = nn.Linear(width, int(encoding.action_space.n) + 2)

    def forward(self, observations, masks):
        outputs = self.last(self.first(observations.float().div_(2)).tanh())  # changes its input
        return gate_mercis(outputs[:, 2:], outputs[:, 0], masks, self.rules), outputs[:, 1]


class Ordinary(Small):
    """Has one of each thing that a trainer can get wrong."""

    def __init__(self):
        super().__init__()
        self.norms = nn.Sequential(nn.LayerNorm(8), nn.Dropout(0.3), nn.LazyLinear(8))
        self.batch_norm = nn.BatchNorm1d(8)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.frozen, self.unused = nn.Linear(8, 8).requires_grad_(False), nn.Linear(3, 3)
        self.register_buffer("order", torch.randperm(8))
        self.register_buffer("large", torch.tensor(2**40 + 1))
        self.register_buffer("hidden", torch.tensor([0, -torch.inf]))

    def encode(self, cards):
        cards = self.batch_norm(self.norms(super().encode(cards)).mT).mT
        cards = cards + self.attention(cards, cards[:, :2], cards[:, :2])[0]
        return self.frozen(cards)[..., self.order]

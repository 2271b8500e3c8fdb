"""A transformer over the cards, trained by the same recipe as `CardGraphNet`.

    solitaire train fortress-of-mercy --network examples/transformer.py:Transformer --out runs/mine
    solitaire evaluate fortress-of-mercy --network examples/transformer.py:Transformer \
        --agent runs/mine --agent graph

Each card is a token, and row 0, which holds no card, is the token of the whole table.
docs/own-network.md describes the arrays of the observation.
"""

import torch
from torch import Tensor, nn

from solitaire_agents.networks import gate_mercis
from solitaire_env import Encoding, Rules

MOVE_TYPES = 6


class Transformer(nn.Module):
    observation = "graph"

    def __init__(self, rules: Rules, width: int = 32, layers: int = 2, heads: int = 2) -> None:
        super().__init__()
        space = Encoding(rules, "graph").observation_space
        # Counts are brought down to about the size of the yes-or-no facts.
        self.register_buffer("card_unit", (3 / torch.tensor(space["cards"].high[0])).clamp(max=1))
        self.register_buffer("table_unit", (3 / torch.tensor(space["table"].high)).clamp(max=1))
        self.card = nn.Linear(3 * len(self.card_unit), width)
        self.table = nn.Linear(len(self.table_unit), width)
        self.kind = nn.Embedding(52, width)
        self.pile = nn.Embedding(len(rules.piles) + 1, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        self.pick, self.place = nn.Linear(width, width), nn.Linear(width, width)
        self.move = nn.Linear(width, MOVE_TYPES)
        self.summary = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))

    def forward(self, observations: dict[str, Tensor], masks: Tensor) -> tuple[Tensor, Tensor]:
        facts = observations["cards"] * self.card_unit
        under, over, kind, pile = observations["links"].long().unbind(-1)
        games = torch.arange(len(facts), device=facts.device)[:, None]
        tokens = self.card(torch.cat([facts, facts[games, under], facts[games, over]], -1))
        tokens = tokens + self.table(observations["table"] * self.table_unit)[:, None]
        tokens = tokens + 0.1 * (self.kind(kind) + self.pile(pile))

        is_padding = observations["cards"][..., 0] == 0  # a row with no rank
        is_padding[:, 0] = False
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=is_padding)
        tokens = self.norm(tokens)

        # A move's logit says how well its card suits the one that it covers, and its type of move.
        moved, _, covered, move_type = observations["moves"].long().unbind(-1)
        pairs = self.pick(tokens) @ self.place(tokens).mT / tokens.shape[-1]
        logits = pairs.flatten(1).gather(1, moved * tokens.shape[1] + covered)
        logits = logits + self.move(tokens).flatten(1).gather(1, moved * MOVE_TYPES + move_type)
        gate, values = self.summary(tokens[:, 0]).unbind(-1)
        return gate_mercis(logits, gate, masks, observations), values

"""The network of the `ppo` agent, which scores each move by the position that it leads to.

Its inputs are the hand-made counts of `counts/`. It sees one move ahead, and never the stock's
order. Of the mercis, only a plausible tenth get any probability.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from solitaire_env import Rules

from ..counts.candidates import CandidateLister
from ..counts.moves import IS_MERCI
from .card_graph import MASKED


class MoveScorer(nn.Module):
    observation = "flat"

    def __init__(self, rules: Rules, layers: Sequence[int] = (64, 32)) -> None:
        super().__init__()
        self._lister = CandidateLister(rules)
        wide, narrow = layers
        self.scorer = _Scorer(self._lister, wide, narrow)
        self.value_net = nn.Sequential(
            nn.Linear(len(self._lister.context_weights), wide),
            nn.ReLU(),
            nn.Linear(wide, narrow),
            nn.ReLU(),
            nn.Linear(narrow, 1),
        )

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        found = self._lister(observations.cpu().numpy(), masks.cpu().numpy())
        counts, inputs, rows, actions = (
            torch.from_numpy(array).to(masks.device)
            for array in (found.contexts, found.inputs, found.rows, found.actions)
        )
        contexts = counts * self.scorer.context_weights
        logits = contexts.new_full(masks.shape, MASKED)
        logits[rows, actions] = self.scorer(inputs, contexts, rows).float()
        return logits, self.value_net(contexts)[:, 0]


class _Scorer(nn.Module):
    """The score of each candidate move.

    The last unit of `move` is also added straight to the score, which so has a linear part.
    """

    input_weights: Tensor
    context_weights: Tensor

    def __init__(self, lister: CandidateLister, wide: int, narrow: int) -> None:
        super().__init__()
        self.register_buffer("input_weights", torch.tensor(lister.input_weights))
        self.register_buffer("context_weights", torch.tensor(lister.context_weights))
        self.move = nn.Linear(len(lister.input_weights), wide, bias=False)
        self.context = nn.Linear(len(lister.context_weights), wide)
        self.hidden = nn.Linear(wide, narrow)
        self.out = nn.Linear(narrow, 1, bias=False)
        with torch.no_grad():
            self.move.weight.normal_(0, 0.1)  # few inputs of a move are other than 0
            self.out.weight.mul_(0.1)
            self.move.weight[-1] = 0
            # Mercis outnumber other moves twenty to one, and should not begin as likely.
            self.move.weight[-1, IS_MERCI] = -5

    def forward(self, inputs: Tensor, contexts: Tensor, rows: Tensor) -> Tensor:
        """`inputs` are counts, and `contexts` counts times their weights."""
        # Weighing the layers costs far less than weighing every candidate's inputs.
        weights = self.move.weight * self.input_weights
        moves = inputs.to(weights.dtype) @ weights.T
        first = torch.relu_(self.context(contexts).index_select(0, rows).add_(moves))
        return torch.relu_(self.hidden(first)) @ self.out.weight[0] + moves[:, -1]

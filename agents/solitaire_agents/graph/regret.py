"""What a policy's moves give away, as a `search` agent judges them.

Copying a teacher counts every disagreement alike, though most are about the order of harmless
moves. A short search after each of the policy's likeliest moves shows which ones cost games.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from solitaire_env import Encoding, Rules
from solitaire_env.encodings.graph import TABLE_FACTS

from ..search.turns import Planner
from .network import MASKED

_STOCK = [*TABLE_FACTS].index("stock")
_MOVES = 5  # the likeliest, in each position
_LEAST_LOG_PROB = -6  # a move less likely than this is not worth a search
_WIDTH = 30
_MOST = 1.0  # in logits: bounds what one move can count for


class Regrets:
    """Judges moves with a search agent's value network, whose arrays are `layers`."""

    def __init__(self, rules: Rules, layers: Mapping[str, NDArray[Any]]) -> None:
        self._encoding, self._planner = Encoding(rules), Planner(layers, _WIDTH)

    def expected(self, observations: Mapping[str, Tensor], log_probs: Tensor) -> Tensor:
        """For each position, how far the policy's move falls short of its best, on average."""
        likeliest = log_probs.detach().topk(_MOVES)
        asked = torch.zeros_like(log_probs, dtype=torch.bool)
        asked.scatter_(1, likeliest.indices, likeliest.values > _LEAST_LOG_PROB)
        searched = asked & (observations["table"][:, _STOCK, None] > 0)
        found = self._values(observations["flat"].cpu().numpy(), searched.cpu().numpy())
        values = torch.as_tensor(found, device=asked.device).masked_fill(~asked, MASKED)
        regrets = (values.amax(1, keepdim=True) - values).clamp_max(_MOST)
        return (log_probs.masked_fill(~asked, MASKED).softmax(1) * regrets).sum(1)

    def _values(self, observations: NDArray[Any], asked: NDArray[np.bool_]) -> NDArray[np.float32]:
        values, encoding = np.zeros(asked.shape, np.float32), self._encoding
        for row in np.flatnonzero(asked.sum(1) > 1):
            states = encoding.kind.read(observations[row])
            values[row] = self._planner.judge(encoding.numbering.blocks, states, asked[row])
        return values

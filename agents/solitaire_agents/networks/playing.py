"""A torch module, live or from a weights file, as the network of a player."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from solitaire_env import Rules, RulesError, SolitaireError
from solitaire_env.encodings.kind import take

from ..players.base import checksum
from ..players.network import Array, PlayedNetwork, check_same_spaces
from ..storage.weights import Weights
from .building import takes_rules
from .calling import observation_of, played_outputs, to_array, unwrapped
from .probes import check_network

_GAMES_AT_ONCE = 128  # bounds the memory that a large network takes


class TorchNetwork(PlayedNetwork):
    """Plays on the module's own device, with the weights that it has at that moment."""

    def __init__(self, module: nn.Module, weights: Weights | None = None) -> None:
        self.module, self._trained_on = unwrapped(module), weights and weights.rules
        self.observation = observation_of(self.module)
        self.sums_mercis = getattr(self.module, "q_values", False) is not True
        if weights:
            self.weights = weights

    def __call__(self, rules: Rules, observations: Any, masks: Array) -> tuple[Array, Array]:
        starts = range(0, max(len(masks), 1), _GAMES_AT_ONCE)
        parts = (slice(first, first + _GAMES_AT_ONCE) for first in starts)
        outputs = [
            played_outputs(self.module, take(observations, rows), masks[rows]) for rows in parts
        ]
        logits, values = map(np.concatenate, zip(*outputs, strict=True))
        return np.where(masks, logits, np.float32(-np.inf)), values

    def check(self, name: str, rules: Rules) -> None:
        own = self._trained_on or rules
        if takes_rules(type(self.module)):
            check_same_spaces(name, own, rules)
        try:
            check_network(self.module, rules)
        except SolitaireError as error:
            if rules == own:
                raise
            refusal = f"{name} was trained on {own}, and cannot play {rules}: {error}"
            raise RulesError(refusal) from error

    def checksum(self) -> str:
        state = self.module.state_dict().values()
        parts = [to_array(each) if isinstance(each, Tensor) else repr(each) for each in state]
        return checksum(parts if self.sums_mercis else [*parts, "q_values"])

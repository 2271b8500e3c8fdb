"""A torch module as a player, live or from a weights file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from solitaire_env import Rules, RulesError, SolitaireError
from solitaire_env.encodings.kind import take

from ..common.arrays import arrays_of
from ..common.trained import ActorCritic, same_spaces
from ..players import checksum
from ..storage.weights import Weights
from .mercis import likeliest_actions
from .network import NetworkSpec, observation_of, played_outputs, unwrapped
from .probes import check_network, rebuilt, repeats

_GAMES_AT_ONCE = 128  # bounds the memory that a large network takes


class ModuleAgent(ActorCritic):
    """Plays the likeliest action of a network, with the weights that it has at that moment."""

    def __init__(self, name: str, net: nn.Module) -> None:
        self.name, self.net, self.observation = name, net, observation_of(net)
        self._checked: set[Rules] = set()

    def check(self, rules: Rules) -> None:
        if rules not in self._checked:
            check_network(self.net, rules)
            self._checked.add(rules)

    def checksum(self) -> str:
        return checksum(arrays_of(self.net).values())

    def _forward(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> tuple[Any, Any]:
        starts = range(0, max(len(masks), 1), _GAMES_AT_ONCE)
        parts = (slice(first, first + _GAMES_AT_ONCE) for first in starts)
        outputs = [
            played_outputs(self.net, take(observations, rows), masks[rows]) for rows in parts
        ]
        logits, values = (torch.cat(each) for each in zip(*outputs, strict=True))
        return np.where(masks, logits.numpy(), np.float32(-np.inf)), values.numpy()

    def _logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        return self._forward(rules, observations, masks)[0]

    def _values(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
        return self._forward(rules, observations, masks)[1]

    def _choose(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.int64]:
        seen = self._checked_batch(rules, observations, masks)
        logits = torch.from_numpy(self._logits(rules, seen, masks))
        return likeliest_actions(logits, rules).numpy()


def module_agent(net: nn.Module) -> ModuleAgent:
    """The player of a live module."""
    net = unwrapped(net)
    return ModuleAgent(type(net).__name__, net)


class StoredModuleAgent(ModuleAgent):
    """Plays a weights file with the first of the user's classes that computes what it stored."""

    def __init__(self, name: str, weights: Weights, classes: Sequence[type]) -> None:
        self.weights, self.card, self._reward_scale = weights, weights.card, weights.reward_scale
        self.shape: dict[str, Any] = {}
        for cls in classes:
            try:
                self.spec = NetworkSpec.checked(cls, weights.card["network"]["kwargs"])
                net = rebuilt(self.spec, weights.rules, weights.arrays)
                check_unchanged(net, weights)
                break
            except SolitaireError:
                if cls is classes[-1]:
                    raise
        super().__init__(name, net)

    def check(self, rules: Rules) -> None:
        own = self.weights.rules
        refusal = f"{self.name} was trained on {own}, and cannot play {rules}"
        if self.spec.takes_rules and not same_spaces(own, rules):
            raise RulesError(refusal)
        try:
            super().check(rules)
        except SolitaireError as error:
            if rules == own:
                raise
            raise RulesError(f"{refusal}: {error}") from error


def check_unchanged(net: nn.Module, weights: Weights) -> None:
    """Refuse a network that has these weights, and does not compute what they were saved from."""
    if not repeats(net, weights.probe):
        raise SolitaireError(
            f"this {type(net).__name__} computes something else than the network that was saved: "
            "give the class as it was then"
        )

"""The player of every network, whether torch computes it or one of our NumPy copies does."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, RulesError, SolitaireError
from solitaire_env.encodings.kind import take
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules

from ..storage.finding import is_other_family
from ..storage.weights import Weights
from .base import BuiltInPolicy, Value, checksum
from .layers import softmax

Array = NDArray[Any]
PolicyAndValue = Callable[[Any, Array], tuple[NDArray[np.float32], NDArray[np.float32]]]

_encoding = functools.lru_cache(maxsize=32)(Encoding)


class PlayedNetwork(abc.ABC):
    """A network as a player calls it: on arrays, and with values in the env's own rewards."""

    observation = "flat"
    #: Whether the best merci stands for the probability of them all, as in `likeliest_actions`.
    sums_mercis = False
    #: The file that it came from, and the arguments that give a new module the same shape.
    weights: Weights
    shape: dict[str, Any]

    @abc.abstractmethod
    def __call__(self, rules: Rules, observations: Any, masks: Array) -> tuple[Array, Array]:
        """Logits that are minus infinity where masked, and values."""

    def values(self, rules: Rules, observations: Any, masks: Array) -> Array:
        """The values alone, which some networks find with less work."""
        return self(rules, observations, masks)[1]

    def check(self, name: str, rules: Rules) -> None:
        """Raise RulesError if it cannot play this game."""
        check_same_spaces(name, self.weights.rules, rules)

    def checksum(self) -> str:
        parts = [array for _, array in sorted(self.weights.arrays.items())]
        return checksum([*parts, "q_values"] if self.weights.card.get("q_values") else parts)


def check_same_spaces(name: str, trained_on: Rules, rules: Rules) -> None:
    old, new = _encoding(trained_on), _encoding(rules)
    if (old.observation_space, old.action_space) != (new.observation_space, new.action_space):
        raise RulesError(f"{name} was trained on {trained_on}, and cannot play {rules}")


class NetworkPlayer(BuiltInPolicy):
    """Plays a network's best action. A shipped agent has a network for each game."""

    def __init__(self, name: str, networks: Sequence[PlayedNetwork]) -> None:
        self.name, self.networks, self.observation = name, networks, networks[0].observation
        self._chosen: dict[Rules, PlayedNetwork] = {}

    @property
    def card(self) -> dict[str, Any]:
        """What its weights file says of how it was made."""
        if self.networks[1:]:
            raise AttributeError(f"{self.name} has a card for each game: see `network_for`")
        return self.networks[0].weights.card

    def network_for(self, rules: Rules) -> PlayedNetwork:
        """Raises RulesError if it cannot play this game."""
        if rules not in self._chosen:
            network = self.networks[0]
            if self.networks[1:]:
                network = min(self.networks, key=lambda n: is_other_family(n.weights.rules, rules))
            try:
                network.check(self.name, rules)
            except RulesError as error:
                command = f"solitaire train --policy {network.weights.policy}"
                raise RulesError(f"{error}. `{command}` makes weights for any game") from None
            self._chosen[rules] = network
        return self._chosen[rules]

    def check(self, rules: Rules) -> None:
        self.network_for(rules)

    def checksum(self) -> str:
        return super().checksum() if self.networks[1:] else self.networks[0].checksum()

    def logits(self, rules: Rules, observations: Any, masks: Array) -> Array:
        return self.network_for(rules)(rules, *self._checked(rules, observations, masks))[0]

    def choose(self, rules: Rules, observations: Any, masks: Array) -> NDArray[np.int64]:
        network, (seen, masks) = self.network_for(rules), self._checked(rules, observations, masks)
        actions, rows = masks.argmax(1), np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)
        if len(rows):  # a forced move needs no network
            logits, _ = network(rules, take(seen, rows), masks[rows])
            actions[rows] = _likeliest(rules, logits) if network.sums_mercis else logits.argmax(1)
        return actions

    def policy_and_value(self, rules: RulesLike) -> PolicyAndValue:
        """A callable `(observations, masks) -> (probabilities, values)`, in one pass.

        `probabilities` has shape (n, actions), with 0 where masked. `values` are `value`'s.
        """
        network = self.network_for(checked := as_rules(rules))

        def forward(observations: Any, masks: Array) -> tuple[Any, Any]:
            logits, values = network(checked, *self._checked(checked, observations, masks))
            return softmax(logits), values

        return forward

    def value(self, rules: RulesLike) -> Value:
        """A callable `(observations, masks) -> values`: the return that it expects from each row.

        The return is that of its training: discounted, and less the cost of its moves.
        """
        network = self.network_for(checked := as_rules(rules))
        return lambda seen, masks: network.values(checked, *self._checked(checked, seen, masks))

    def _checked(self, rules: Rules, observations: Any, masks: Array) -> tuple[Any, Array]:
        """The observations as arrays, if they are of its kind, and the masks that go with them."""
        encoding, masks = _encoding(rules, self.observation), checked_masks(masks)
        try:
            seen = encoding.kind.checked(observations, batch=True)
        except SolitaireError as error:
            raise type(error)(
                f'{self.name} reads observation="{self.observation}": {error}'
            ) from None
        shape = (len(seen["table"] if isinstance(seen, dict) else seen), encoding.numbering.size)
        if masks.shape != shape:
            raise SolitaireError(f"expected masks of shape {shape}, not {masks.shape}")
        return seen, masks


def _likeliest(rules: Rules, logits: Array) -> NDArray[np.int64]:
    """`networks.likeliest_actions`, without torch."""
    is_merci = np.arange(logits.shape[1]) >= _encoding(rules).numbering.blocks["merci"][0]
    mercis = np.where(is_merci, logits, -np.inf)
    total = np.exp(mercis - logits.max(1, keepdims=True)).sum(1)
    return np.where(total > 1, mercis.argmax(1), logits.argmax(1))

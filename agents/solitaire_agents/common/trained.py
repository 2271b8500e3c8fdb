"""What the agents that play stored weights have in common."""

import abc
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, RulesError, SolitaireError
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules

from ..players import BuiltIn, BuiltInPolicy, Value
from ..storage.weights import Weights
from .layers import softmax

PolicyAndValue = Callable[[Any, NDArray[Any]], tuple[NDArray[np.float32], NDArray[np.float32]]]


class Trained(BuiltIn):
    """An agent made from a weights file."""

    #: The `encoding_version` and `features_version` of the files that it plays.
    versions: ClassVar[tuple[int, int]] = (0, 0)
    #: Whether the same weights play rules with other spaces.
    plays_any_rules: ClassVar[bool] = False

    def __init__(self, name: str, weights: Weights) -> None:
        self.name, self.card, self._rules = name, weights.card, weights.rules
        self.weights = weights
        #: The hyperparameters that give a new network the shape of this one.
        self.shape: dict[str, Any] = {}

    @classmethod
    def without_weights(cls, name: str, rules: Rules) -> "Trained | None":
        """An agent for these rules, if it needs no training to play them."""
        return None

    def check(self, rules: Rules) -> None:
        if not (self.plays_any_rules or same_spaces(self._rules, rules)):
            raise RulesError(f"{self.name} was trained on {self._rules}, and cannot play {rules}")


def same_spaces(one: Rules, other: Rules) -> bool:
    if one == other:  # the usual case, which evaluation asks about at every step
        return True
    old, new = _encoding(one), _encoding(other)
    return (old.observation_space, old.action_space) == (new.observation_space, new.action_space)


_encoding = functools.lru_cache(maxsize=32)(Encoding)


class ActorCritic(BuiltInPolicy):
    """A network with a policy and a critic."""

    _reward_scale = 1.0

    def _checked_batch(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> Any:
        """The observations as arrays, if they are of its kind, and the masks go with them."""
        encoding = _encoding(rules, self.observation)
        try:
            seen = encoding.kind.checked(observations, batch=True)
        except SolitaireError as error:
            raise type(error)(
                f'{self.name} reads observation="{self.observation}": {error}'
            ) from None
        shape = (len(seen["table"] if isinstance(seen, dict) else seen), encoding.numbering.size)
        if masks.shape != shape:
            raise SolitaireError(f"expected masks of shape {shape}, not {masks.shape}")
        return seen

    @abc.abstractmethod
    def _values(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
        """The critic's output for each row."""

    def _forward(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> tuple[Any, Any]:
        """`_logits` and `_values`. A network whose two heads share work does it once."""
        return self._logits(rules, observations, masks), self._values(rules, observations, masks)

    def policy_and_value(self, rules: RulesLike) -> PolicyAndValue:
        """A callable `(observations, masks) -> (probabilities, values)`, in one pass.

        `probabilities` has shape (n, actions), with 0 where masked. `values` are `value`'s.
        """
        checked = as_rules(rules)
        self.check(checked)

        def forward(observations: Any, masks: NDArray[Any]) -> tuple[Any, Any]:
            masks = checked_masks(masks)
            seen = self._checked_batch(checked, observations, masks)
            logits, values = self._forward(checked, seen, masks)
            return softmax(logits), values / self._reward_scale

        return forward

    def value(self, rules: RulesLike) -> Value:
        """A callable `(observations, masks) -> values`: the return that it expects from each row.

        The return is that of its training: discounted, and less the cost of its moves.
        """
        checked = as_rules(rules)
        self.check(checked)

        def values(observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
            masks = checked_masks(masks)
            seen = self._checked_batch(checked, observations, masks)
            return self._values(checked, seen, masks) / self._reward_scale

        return values


class TrainedPolicy(Trained, ActorCritic):
    """One that plays a weights file without torch."""

    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)
        self._reward_scale = weights.reward_scale

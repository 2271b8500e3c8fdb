"""What the agents that play stored weights have in common."""

import abc
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, RulesError
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules

from ..players import BuiltIn, BuiltInPolicy, Value
from ..storage.weights import Weights


def check_game(name: str, trained_on: Rules, rules: Rules) -> None:
    """Refuse a game whose spaces are not those that a network learnt. Switches may differ."""
    old, new = Encoding(trained_on), Encoding(rules)
    if (old.observation_space, old.action_space) != (new.observation_space, new.action_space):
        raise RulesError(f"{name} was trained on {trained_on}, and cannot play {rules}")


class Trained(BuiltIn):
    """An agent made from a weights file."""

    #: The `encoding_version` and `features_version` of the files that it plays.
    versions: ClassVar[tuple[int, int]] = (0, 0)
    #: Whether the same weights play rules with other spaces.
    plays_any_rules: ClassVar[bool] = False

    def __init__(self, name: str, weights: Weights) -> None:
        self.name, self.card, self._rules = name, weights.card, weights.rules
        #: The hyperparameters that give a new network the shape of this one.
        self.shape: dict[str, Any] = {}

    @classmethod
    def without_weights(cls, name: str, rules: Rules) -> BuiltIn | None:
        """An agent for these rules, if it needs no training to play them."""
        return None

    def _check(self, rules: Rules) -> None:
        if not self.plays_any_rules:
            check_game(self.name, self._rules, rules)


class TrainedPolicy(Trained, BuiltInPolicy):
    """A network with a policy and a critic."""

    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)
        self._reward_scale = weights.reward_scale

    @abc.abstractmethod
    def _values(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
        """The critic's output for each row."""

    def value(self, rules: RulesLike) -> Value:
        """A callable `(observations, masks) -> values`: the return that it expects from each row.

        The return is that of its training: discounted, and less the cost of its moves.
        """
        checked = as_rules(rules)
        self._check(checked)
        scale = self._reward_scale
        return lambda seen, masks: self._values(checked, seen, checked_masks(masks)) / scale

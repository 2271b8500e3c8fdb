"""The `random` agent."""

import numpy as np

from solitaire_env import sample_actions
from solitaire_env.rules import RulesLike

from ..players import Act, BuiltIn


class Random(BuiltIn):
    """Any unmasked action, each as likely."""

    name = "random"

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        chance = np.random.default_rng(rng)
        return lambda observation, mask: int(sample_actions(mask, chance))

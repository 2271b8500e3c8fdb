"""The `search` agent, which looks ahead from observations alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules
from solitaire_env.engine.state import Array
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import winning_line

from ..baselines.follower import Follower
from ..baselines.solver import STATES_WITHOUT_STOCK
from ..common.trained import Trained
from ..counts.candidates import check_batch, lister_for
from ..counts.features import weigh
from ..players import Act, BuiltIn, Value
from ..recipes import ValueRecipe
from ..storage.weights import Weights
from .turns import Planner, layers_of, logits_of

TURN_WIDTH = 5000  # wider searches won no more validation deals
ENDGAME_STATES = 100_000
_STOCK = int(weigh({"stock": 1}).argmax())


class Search(Trained):
    """Searches each turn for the highest-valued position before the next draw.

    Once every card is in view it follows the solver, so a game without a stock needs no weights.
    """

    def __init__(self, name: str, weights: Weights | None = None) -> None:
        self.name, self._layers = name, layers_of(weights) if weights else None
        if weights:
            super().__init__(name, weights)

    @classmethod
    def without_weights(cls, name: str, rules: Rules) -> BuiltIn | None:
        return None if rules.stock_size else cls(name)

    def _check(self, rules: Rules) -> None:
        if self._layers:
            super()._check(rules)

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        rules = as_rules(rules)
        self._check(rules)
        planner = Planner(self._layers, TURN_WIDTH) if self._layers else None

        def find_line(states: Array) -> list[int]:
            if planner and states["stock"][0]:
                return planner.plan(states)
            return self._solve(rules, states)

        return Follower(rules, find_line)

    def value(self, rules: RulesLike) -> Value:
        """A callable `(observations, masks) -> values` over a batch, each from 0 to 1.

        A win is worth 1, and a loss 0.3 times its share of the cards home. While there is a stock,
        a value is the network's estimate for drawing at once. After that the solver decides it.
        """
        checked = as_rules(rules)
        self._check(checked)
        return lambda observations, masks: self._values(checked, observations, masks)

    def _values(self, rules: Rules, observations: Any, masks: Any) -> NDArray[np.float32]:
        lister = lister_for(rules)
        observations, _ = check_batch(lister.encoding, observations, checked_masks(masks))
        values, in_view = np.empty(len(observations), np.float32), np.ones(len(observations), bool)
        if self._layers:
            counts = lister.contexts(observations)
            values[:] = (1 + np.tanh(logits_of(self._layers, counts) / 2)) / 2
            in_view = counts[:, _STOCK] == 0
        for row in np.flatnonzero(in_view):
            states = lister.encoding.kind.read(observations[row])
            home = states["home"][0] / rules.cards
            won = home == 1 or self._solve(rules, states)
            values[row] = 1 if won else ValueRecipe.consolation * home
        return values

    def _solve(self, rules: Rules, states: Array) -> list[int]:
        return winning_line(rules, states, ENDGAME_STATES if self._layers else STATES_WITHOUT_STOCK)

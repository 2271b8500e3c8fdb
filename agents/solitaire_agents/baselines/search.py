"""The `search` agent, which looks ahead from observations alone."""

import numpy as np

from solitaire_env import Rules
from solitaire_env.engine.state import Array
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import winning_line

from ..networks.planner import Planner, layers_of
from ..players import Act, BuiltIn
from ..storage.weights import Weights
from .follower import Follower
from .solver import STATES_WITHOUT_STOCK
from .trained import Trained

TURN_WIDTH = 5000  # wider searches won no more validation deals
ENDGAME_STATES = 100_000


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
            return winning_line(rules, states, ENDGAME_STATES if planner else STATES_WITHOUT_STOCK)

        return Follower(rules, find_line)

"""The `solver` agent, which knows the order of the stock."""

import numpy as np

from solitaire_env import Game, SolitaireError
from solitaire_env.engine import board
from solitaire_env.engine.state import Array
from solitaire_env.game import state_of
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import winning_line

from ..players import Act, BuiltIn
from .follower import Follower

# Limits are in positions, so that a game goes the same way however fast the machine is.
STATES_WITHOUT_STOCK = 3_000_000
STATES_WITH_STOCK = 1_000_000


class Solver(BuiltIn):
    """Follows the solver's winning line. It sees the stock, and so is no fair player."""

    name = "solver"
    sees_stock = True

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game without a stock. With one it needs the game: use `evaluate` or `hint`."""
        rules = as_rules(rules)
        if rules.stock_size:
            raise SolitaireError(
                "solver needs the stock's order, which observations hide: use evaluate or hint"
            )
        return Follower(rules, lambda states: winning_line(rules, states, STATES_WITHOUT_STOCK))

    def _start_at(self, game: Game, rng: np.random.Generator) -> Act:
        if not game.rules.stock_size:
            return self.start(game.rules)
        stock = board.stock_of(state_of(game)).copy()

        def find_line(states: Array) -> list[int]:
            left = board.stock_of(states)
            left[:] = stock[len(stock) - len(left) :]
            return winning_line(game.rules, states, STATES_WITH_STOCK)

        return Follower(game.rules, find_line)

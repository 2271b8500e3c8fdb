"""The agents that look ahead. Each keeps its plan: solving afresh runs into repeat masking."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Game, Rules, SolitaireError
from solitaire_env.engine import board, calls
from solitaire_env.engine.state import Array
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import DEFAULT_MEMORY, SolverRun

from ..networks.planner import Planner, layers_of
from ..players import Act, BuiltIn
from ..storage.weights import Weights
from .greedy import Greedy
from .trained import check_game

# Limits are in positions, so that a game goes the same way on every machine.
TURN_WIDTH = 5000  # wider searches won no more validation deals
OPEN_STATES = 3_000_000
ENDGAME_STATES = 100_000
SOLVER_STATES = 1_000_000

#: Gives the moves to play from a position, or none if it sees no way to win.
Plan = Callable[[Array], list[int]]


def _winning_line(rules: Rules, states: Array, max_states: int) -> list[int]:
    run = SolverRun(Game(rules, states), max_states, DEFAULT_MEMORY)
    run.search_for(np.inf)
    return run.winning_line()


class _Follower:
    """Plays one game by a plan, made anew when it runs out or the game has left it.

    With no plan, it plays the rest of the game as `greedy` would.
    """

    def __init__(self, rules: Rules, plan: Plan) -> None:
        self._encoding, self._plan = Encoding(rules), plan
        self._greedy = Greedy().start(rules)
        self._state = board.blank(rules)
        self._expected = np.zeros(self._encoding.observation_space.shape, np.float32)
        self._backwards: list[int] = []
        self._given_up = False

    def __call__(self, observation: NDArray[Any], mask: NDArray[Any]) -> int:
        if not self._given_up and not (
            self._backwards and np.array_equal(observation, self._expected)
        ):
            self._state = self._encoding._read(observation)
            self._backwards = self._plan(self._state)[::-1]
            self._given_up = not self._backwards
        if self._backwards:
            code = self._backwards.pop()
            action = np.array([code], np.int32)
            calls.number_moves(self._encoding._numbering, self._state, action)
            if mask[action[0]]:
                calls.try_move(self._state, code)
                calls.observe_flat(self._state, self._expected)
                return int(action[0])
            self._backwards = []
        return self._greedy(observation, mask)


class Search(BuiltIn):
    """Looks ahead from observations alone.

    With every card in view it follows the solver. Until then it searches each turn for the position
    in which its value network would best like to draw.
    """

    def __init__(self, name: str, weights: Weights | None = None) -> None:
        self.name = name
        self.card = weights.card if weights else None
        self._layers = layers_of(weights) if weights else None
        self._rules = weights.rules if weights else None

    def _check(self, rules: Rules) -> None:
        if self._rules is not None:
            check_game(self.name, self._rules, rules)

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        rules = as_rules(rules)
        self._check(rules)
        planner = Planner(self._layers, TURN_WIDTH) if self._layers else None

        def plan(states: Array) -> list[int]:
            if planner and states["stock"][0]:
                return planner.plan(states)
            return _winning_line(rules, states, ENDGAME_STATES if planner else OPEN_STATES)

        return _Follower(rules, plan)


class Solver(BuiltIn):
    """Follows the solver, which knows the order of the stock. It is no fair player."""

    name = "solver"
    sees_stock = True

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        rules = as_rules(rules)
        if rules.stock_size:
            raise SolitaireError(
                "solver needs the stock's order, which observations hide: use evaluate or hint"
            )
        return _Follower(rules, lambda states: _winning_line(rules, states, OPEN_STATES))

    def _start_at(self, game: Game, rng: np.random.Generator) -> Act:
        if not game.rules.stock_size:
            return self.start(game.rules)
        stock = board.stock_of(game._state).copy()

        def plan(states: Array) -> list[int]:
            left = board.stock_of(states)
            left[:] = stock[len(stock) - len(left) :]
            return _winning_line(game.rules, states, SOLVER_STATES)

        return _Follower(game.rules, plan)

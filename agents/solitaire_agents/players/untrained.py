"""The agents that need no training: `random`, `greedy` and `solver`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Game, Move, Rules, SolitaireError, sample_actions, solve
from solitaire_env.engine import board, calls
from solitaire_env.engine.state import Array
from solitaire_env.envs.masks import checked_masks
from solitaire_env.game import state_of
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import winning_line

from ..counts.candidates import lister_for
from ..counts.features import weigh
from ..counts.moves import IS_MERCI, MOVE_FEATURES
from .base import Act, BuiltIn, BuiltInPolicy

# What `greedy` gains by one more of each. The draw changes none but `stock` and `waste`.
_GREEDY = weigh({"home": 8, "empty": 6, "segments": -4, "over_lower": -1, "waste": -3, "stock": -3})
_MERCI_COST = 100
# The solver's limits are in positions, so that a game goes the same way on any machine.
STATES_WITHOUT_STOCK = 3_000_000
_STATES_WITH_STOCK = 1_000_000


class Random(BuiltIn):
    """Any unmasked action, each as likely."""

    name = "random"

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        chance = np.random.default_rng(rng)
        return lambda observation, mask: int(sample_actions(mask, chance))


class Greedy(BuiltInPolicy):
    """The move after which the position looks tidiest. It keeps the merci until it is stuck."""

    name = "greedy"

    def logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        found = lister_for(rules)(observations, masks)
        changes = found.inputs[:, MOVE_FEATURES:]
        counted = np.flatnonzero(_GREEDY[: changes.shape[1]])
        scores = changes[:, counted] @ _GREEDY[counted]
        scores -= np.float32(_MERCI_COST) * found.inputs[:, IS_MERCI]
        # A shuffle that gains nothing is no better than drawing.
        scores += np.float32(0.5) * (found.actions == 0)
        logits = np.full(np.shape(masks), -np.inf, np.float32)
        logits[found.rows, found.actions] = scores
        return logits


class LineFollower:
    """Plays one game by the lines of `find_line`, which gives move codes for an engine state.

    A line is kept until it runs out or the game leaves it, since a fresh search at every step
    would run into repeat masking. Once a search finds no line, `greedy` plays the rest.
    """

    def __init__(self, rules: Rules, find_line: Callable[[Array], list[int]]) -> None:
        self._encoding, self._find_line = Encoding(rules), find_line
        self._greedy = Greedy().start(rules)
        self._actions: dict[bytes, int] = {}  # by observation, for each position of the line
        self._given_up = False
        #: Whether the last action was `greedy`'s because the line's own was masked.
        self.was_blocked = False

    def __call__(self, observation: NDArray[Any], mask: NDArray[Any]) -> int:
        mask = checked_masks(mask, (self._encoding.numbering.size,))
        seen = self._encoding.kind.checked(observation).astype(np.float32).tobytes()
        action = self._actions.get(seen)
        if action is None and not self._given_up:
            self._actions = self._actions_along_line(self._encoding.kind.read(observation))
            self._given_up = not self._actions
            action = next(iter(self._actions.values()), None)
        self.was_blocked = action is not None and not mask[action]
        if action is not None and mask[action]:
            return action
        self._actions = {}
        return self._greedy(observation, mask)

    def _actions_along_line(self, states: Array) -> dict[bytes, int]:
        actions = {}
        for code in self._find_line(states):
            [action] = self._encoding.numbering.of_codes(states, [code])
            actions[self._encoding.kind.observe(states).tobytes()] = int(action)
            calls.try_move(states, code)
        return actions


class SolverHints:
    """Hints from the solver. It keeps each win that it finds, so they never go round in circles."""

    def __init__(self) -> None:
        self._line: dict[tuple[Rules, str], Move] = {}  # by position, along the latest win

    def next_move(self, game: Game, max_states: int) -> Move:
        """A move that wins, or `greedy`'s if the solver finds none."""
        position = game.rules, game.to_text()
        if position not in self._line:
            moves = solve(game, max_states=max_states, avoid_repeats=True).moves
            if not moves and game.history and game.history[-1].kind == "build":
                moves = solve(game, max_states=max_states).moves  # it may begin by going back
            self._line, ahead = {}, game.copy()
            for move in moves:
                self._line[game.rules, ahead.to_text()] = move
                ahead.play(move)
        return self._line.get(position) or Greedy().hint(game)


class Solver(BuiltIn):
    """Follows the solver's winning line. It sees the stock, and so is no fair player."""

    name = "solver"
    sees_stock = True

    def __init__(self) -> None:
        self._hints = SolverHints()

    def hint(self, game: Game) -> Move:
        """The next move of a win, even if that goes back to an earlier position."""
        limit = _STATES_WITH_STOCK if game.rules.stock_size else STATES_WITHOUT_STOCK
        return self._hints.next_move(game, limit)

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game without a stock. With one it needs the game: use `evaluate` or `hint`."""
        rules = as_rules(rules)
        if rules.stock_size:
            raise SolitaireError(
                "solver needs the stock's order, which observations hide: use evaluate or hint"
            )
        return LineFollower(rules, lambda states: winning_line(rules, states, STATES_WITHOUT_STOCK))

    def start_at(self, game: Game, rng: np.random.Generator) -> Act:
        if not game.rules.stock_size:
            return self.start(game.rules)
        stock = board.stock_of(state_of(game)).copy()

        def find_line(states: Array) -> list[int]:
            left = board.stock_of(states)
            left[:] = stock[len(stock) - len(left) :]
            return winning_line(game.rules, states, _STATES_WITH_STOCK)

        return LineFollower(game.rules, find_line)

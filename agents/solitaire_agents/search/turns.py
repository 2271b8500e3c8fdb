"""The value network without torch, and the search of one turn that it guides.

A turn is the moves up to a draw. Its afterstate is the position in which the card is drawn.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules
from solitaire_env.engine import board, calls
from solitaire_env.engine.moves import DRAW_MOVE, MOST_MOVES
from solitaire_env.engine.state import Array
from solitaire_env.solver.searcher import shortened
from solitaire_env.support.checks import whole_number

from ..counts.candidates import lister_for
from ..counts.features import FEATURES, weigh
from ..players.card_graph import NumpyCardGraph
from . import kernels

_MOVE_COST = 0.005  # in logits, so that of two ways to one position the shorter is worth more
_STOCK = weigh({"stock": 1})


class ValueNetwork:
    """Gives an afterstate's value as a logit. `arrays` have the shapes of `LAYER_SHAPES`.

    `graph` is a second network, with which `CardValueSearch` refines that logit.
    """

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], graph: NumpyCardGraph | None = None
    ) -> None:
        self.arrays, self.graph = arrays, graph

    def evaluate(self, rules: Rules, observations: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """For a batch of flat observations: each logit, and whether there is a card to draw."""
        counts, layers = lister_for(rules).contexts(observations), self.arrays
        sums = counts.astype(np.float32) @ layers["first"] + layers["first_bias"]
        hidden = np.maximum(sums, 0) @ layers["hidden"].T + layers["hidden_bias"]
        return np.maximum(hidden, 0) @ layers["out"] + sums[:, -1], counts @ _STOCK > 0


class TurnSearch:
    """Best-first search, until `width` positions in a row have held no new best afterstate.

    Each method takes the engine's state. Cards that can safely go home always do so first.
    A search has one memory, so threads cannot share it.
    """

    #: With this many cards left to draw, or fewer, the agent follows the solver instead.
    solved_stock = 0
    #: Whether a plan leaves out the moves that can wait until after the draw.
    postpones = False

    def __init__(self, network: ValueNetwork, width: int) -> None:
        self._width = whole_number("width", width, 1)
        net = np.zeros(1, kernels.NET)
        for name, array in network.arrays.items():
            net[name][0, : len(array)] = array
        most = 6 * width
        self._nodes = np.zeros(most, kernels.NODE)
        self._moves = np.empty(MOST_MOVES + 156, np.int32)  # and each card sent home
        self._memory = (
            net,
            np.zeros(1, kernels.SCRATCH),
            self._nodes,
            np.empty(most, np.int32),
            np.empty(2 << most.bit_length(), np.int64),
            self._moves,
        )

    def plan(self, states: Array) -> list[int]:
        """The moves of one turn, ending with the draw. The stock must not be empty."""
        node = self._choose(states)
        if self.postpones:
            # Without some moves, a line may go in a circle or pass over an empty pile.
            return [*shortened(states, self.moves_that_cannot_wait(node, states)), DRAW_MOVE]
        return [*self._line_to(node, states), DRAW_MOVE]

    def afterstates(self, states: Array) -> Array:
        """The nodes of a turn's search, which the next search overwrites."""
        return self._nodes[: self._search(states)[1]]

    def moves_that_cannot_wait(self, node: int, states: Array) -> Array:
        """Of the line to a node of the last search, the moves that the draw would rule out."""
        moves = np.array(self._line_to(node, states), np.int32)
        return moves[: kernels.postpone(np.repeat(states, 3), moves)]

    def best_afterstate(self, states: Array) -> tuple[float, list[int]]:
        """Its logit, and the moves that lead there."""
        best, _ = self._search(states)
        return self._nodes["value"].item(best), self._line_to(best, states)

    def action_values(self, encoding: Encoding, states: Array, actions: list[int]) -> list[float]:
        """For each legal action, the best logit that the rest of the turn reaches after it.

        Where a card can safely go home first, the order of the moves matters little: all get 0.
        """
        afterstates, moves = np.empty(len(actions), kernels.NODE), np.empty(len(actions))
        if self._send_safe_cards_home(board.clone(states)):
            return [0.0] * len(actions)
        for number, action in enumerate(actions):
            move = calls.move_for_action(encoding.numbering.blocks, states, action)
            after, goes_on = board.clone(states), move != DRAW_MOVE
            if goes_on:
                calls.try_move(after, move)
            best, _ = self._search(after, self._width * goes_on)
            afterstates[number] = self._nodes[best]
            moves[number] = goes_on + len(self._path_to(best))
        return (self._judge(afterstates) - _MOVE_COST * moves).tolist()

    def gain_from_waste(self, states: Array) -> float:
        """How many logits the turn gains, or loses, by playing from the waste before its draw."""
        nodes = self.afterstates(states)
        waste = int(states["piles"][0])
        is_same = nodes["state"]["pile_hash"][:, waste] == states["pile_hash"][0, waste]
        if is_same.all() or not is_same.any():
            return 0.0
        best = np.where([is_same, ~is_same], nodes["value"], -np.inf).argmax(1)
        return np.diff(self._judge(nodes[best])).item()

    def play_turn(self, states: Array) -> NDArray[np.uint8]:
        """Move to the best afterstate and draw, in place. Returns the afterstate's counts."""
        return self._draw_at(self._search(states)[0], states)

    def play_turn_with_counterfactual(
        self, states: Array, rng: np.random.Generator
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Array] | tuple[NDArray[np.uint8], None, None]:
        """`play_turn`, and then an afterstate that it passed over, if there was one.

        Returns the counts of both, and the state after drawing in the second.
        """
        best, count = self._search(states)
        chosen = self._draw_at(best, states)
        if count == 1:
            return chosen, None, None
        # The better of two, so that close alternatives come up more than blunders.
        two = (best + rng.integers(1, count, 2)) % count
        other, elsewhere = int(two[self._nodes["value"][two].argmax()]), board.clone(states)
        return chosen, self._draw_at(other, elsewhere), elsewhere

    def _search(self, states: Array, width: int | None = None) -> tuple[int, int]:
        return kernels.search(self._memory, self._width if width is None else width, states)

    def _choose(self, states: Array) -> int:
        """The node that `plan` leads to."""
        return self._search(states)[0]

    def _judge(self, afterstates: Array) -> Array:
        """The logits by which `action_values` compares some nodes."""
        return afterstates["value"]

    def _line_to(self, node: int, states: Array) -> list[int]:
        states = board.clone(states)
        line = self._send_safe_cards_home(states)
        for move in self._path_to(node):
            calls.try_move(states, move)
            line += [move, *self._send_safe_cards_home(states)]
        return line

    def _path_to(self, node: int) -> list[int]:
        moves = []
        while node:
            moves.append(self._nodes["move"].item(node))
            node = self._nodes["parent"].item(node)
        return moves[::-1]

    def _send_safe_cards_home(self, states: Array) -> list[int]:
        return self._moves[: kernels.send_safe_cards_home(states, self._moves)].tolist()

    def _draw_at(self, node: int, states: Array) -> NDArray[np.uint8]:
        states[0] = self._nodes["state"][node]
        calls.try_move(states, DRAW_MOVE)
        return self._nodes["counts"][node, :FEATURES].copy()

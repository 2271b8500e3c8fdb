"""Converts between actions and moves, in one of the engine's states."""

import numpy as np

from ..engine import board, calls
from ..engine.actions import numbering_for
from ..engine.moves import NO_MOVE
from ..engine.state import Array
from ..errors import IllegalMoveError
from ..moves import Move
from ..rules import Rules
from ..support.checks import whole_number


class ActionNumbering:
    """The action numbers of some rules. engine/actions.py lays them out."""

    __setstate__ = board.set_state_copying_arrays

    def __init__(self, rules: Rules) -> None:
        #: Where each block of actions starts, as kernels take it.
        self.blocks = numbering_for(rules)
        self.size = int(self.blocks["size"][0])

    def check(self, action: object) -> int:
        return whole_number("an action", action, 0, self.size - 1)

    def of_codes(self, state: Array, codes: Array | list[int]) -> Array:
        """The action of each of the engine's codes, all of moves that are legal in the state."""
        actions = np.array(codes, np.int32)
        calls.number_moves(self.blocks, state, actions)
        return actions

    def mask(self, state: Array) -> Array:
        legal = self.of_codes(state, board.legal_codes(state, every_empty_pile=False))
        mask = np.full(self.size, len(legal) == 0, np.int8)
        mask[legal] = 1
        return mask

    def move_at(self, state: Array, action: int) -> Move:
        code = calls.move_for_action(self.blocks, state, self.check(action))
        if code == NO_MOVE:
            raise IllegalMoveError(f"action {action} is no legal move in this position")
        return board.to_move(board.piles_of(state), code)

    def action_at(self, state: Array, move: Move | str) -> int:
        move = Move.parse(str(move))
        code = board.play(board.clone(state), move)
        piles = board.piles_of(state)
        if move.kind == "build" and move.target and not piles[move.target - 1]:
            leftmost = piles.index(b"") + 1
            if move.target != leftmost:
                raise IllegalMoveError(
                    f"{move} has no action: the leftmost empty pile, {leftmost}, stands for all"
                )
        return int(self.of_codes(state, [code])[0])

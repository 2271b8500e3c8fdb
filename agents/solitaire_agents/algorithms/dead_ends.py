"""Finds moves that lose at once: few positions can follow them, and none is a win."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding
from solitaire_env.engine.actions import move_of
from solitaire_env.engine.jit import helper, kernel
from solitaire_env.engine.machine import clear_items, i64
from solitaire_env.engine.moves import (
    MOST_MOVES,
    NO_MOVE,
    is_reversible,
    layout_after,
    list_moves,
    play,
)
from solitaire_env.engine.state import STATE, Array, is_won, position_hash
from solitaire_env.engine.table import holds, is_new

_POSITIONS = 500  # a move after which this many can be reached is no dead end


def dead_ends_among(encoding: Encoding, observations: Any, asked: Any) -> NDArray[np.bool_]:
    """Which of the `asked` actions of each flat observation are dead ends."""
    stack, table = np.zeros(_POSITIONS + 2, STATE), np.zeros(2 << _POSITIONS.bit_length(), np.int64)
    moves, dead = np.empty(MOST_MOVES, np.int32), np.zeros_like(asked)
    for row in np.flatnonzero(asked.sum(1) > 1):
        state = encoding.kind.read(observations[row])
        _find_dead_ends(
            encoding.numbering.blocks, state, asked[row], stack, table, moves, dead[row]
        )
    return dead


@helper
def _runs_out(before: int, stack: Array, table: Array, moves: Array) -> bool:
    """Whether `stack[1]` leads to no win, and to too few positions to fill the stack.

    Repeat masking forbids going back to the position whose hash is `before`.
    """
    most = min(len(stack) - 2, len(table) // 2)
    clear_items(table, 0, len(table))
    is_new(table, before)
    is_new(table, position_hash(stack[1]))
    here, waiting, found = stack[0], i64(1), i64(1)
    while waiting:
        stack[0] = stack[waiting]
        waiting -= 1
        if is_won(here):
            return False
        apart_from_layout = position_hash(here) ^ here.layout
        # Backwards, so that moves home are followed first.
        for i in range(list_moves(here, moves, False) - 1, -1, -1):
            move = i64(moves[i])
            quick = is_reversible(here, move)
            if quick and holds(table, apart_from_layout ^ layout_after(here, move)):
                continue
            stack[waiting + 1] = here
            play(stack[waiting + 1], move)
            if is_new(table, position_hash(stack[waiting + 1])):
                waiting, found = waiting + 1, found + 1
                if found >= most:
                    return False
    return True


@kernel
def _find_dead_ends(
    numberings: Array,
    states: Array,
    asked: Array,
    stack: Array,
    table: Array,
    moves: Array,
    dead: Array,
) -> None:
    """Set `dead` for the `asked` actions of one state that lose, if no merci is played after."""
    for action in range(len(asked)):
        move = move_of(numberings[0], states[0], action) if asked[action] else NO_MOVE
        if move != NO_MOVE:
            stack[1] = states[0]
            play(stack[1], move)
            stack[1].merci = 0
            dead[action] = _runs_out(position_hash(states[0]), stack, table, moves)

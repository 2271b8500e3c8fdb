"""Finds dead ends: positions from which few others can be reached, and no win.

Most lost positions are dead ends, and it would be slow to set up the solver for each of them.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.jit import helper, kernel
from ..engine.machine import clear_items, i64
from ..engine.moves import MOST_MOVES, add_mercis, is_reversible, layout_after, list_moves, play
from ..engine.state import STATE, Array, is_won, position_hash
from ..engine.table import holds, is_new
from ..engine.visited import Span, Visited

MOST_STATES = 1_000_000  # of about 1 KB each
_SLICE = 1_000_000  # positions between chances for Ctrl-C


def find_dead_ends(states: Array, visited: Visited, max_states: int) -> NDArray[np.bool_]:
    """Which states lead to no win, and to at most `max_states` positions that are not visited."""
    (spans, pool), dead = visited.arrays, np.zeros(len(states), bool)
    stack, moves = np.empty(max_states + 2, STATE), np.empty(MOST_MOVES, np.int32)
    table = np.empty(2 << (max_states + int(spans["count"].max(initial=0))).bit_length(), np.int64)
    for first in range(0, len(states), _SLICE // max_states):
        rows = slice(first, first + _SLICE // max_states)
        _mark(
            np.ascontiguousarray(states[rows]), spans[rows], pool, stack, table, moves, dead[rows]
        )
    return dead


@helper
def _runs_out(span: Span, pool: Array, stack: Array, table: Array, moves: Array) -> bool:
    """A depth-first search from `stack[1]`, which gives up once it could fill the stack."""
    here, waiting, found = stack[0], i64(1), i64(1)
    clear_items(table, 0, len(table))
    is_new(table, position_hash(stack[1]))
    for i in range(span.count):
        is_new(table, position_hash(stack[1]) ^ stack[1].layout ^ pool[span.at + i])
    while waiting:
        stack[0] = stack[waiting]
        waiting -= 1
        if is_won(here):
            return False
        apart_from_layout = position_hash(here) ^ here.layout
        # Backwards, so that moves home are followed first.
        for i in range(add_mercis(here, moves, list_moves(here, moves, False)) - 1, -1, -1):
            move = i64(moves[i])
            quick = is_reversible(here, move)
            if quick and holds(table, apart_from_layout ^ layout_after(here, move)):
                continue
            stack[waiting + 1] = here
            play(stack[waiting + 1], move)
            if is_new(table, position_hash(stack[waiting + 1])):
                waiting, found = waiting + 1, found + 1
                if found > len(stack) - 2:
                    return False
    return True


@kernel
def _mark(
    states: Array, spans: Array, pool: Array, stack: Array, table: Array, moves: Array, dead: Array
) -> None:
    for row in range(len(states)):
        stack[1] = states[row]
        dead[row] = _runs_out(spans[row], pool, stack, table, moves)

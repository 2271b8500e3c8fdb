"""Leads a deal to a position in which only mercis are legal, and proves which of them win.

A deal must give the same puzzle for ever, so neither limit may change, nor how moves are drawn.
"""

import numpy as np

from ..engine import board, calls
from ..engine.jit import kernel
from ..engine.machine import i64, wrapping_add
from ..engine.moves import MOST_MOVES, list_moves, play
from ..engine.splitmix import GAMMA, mix
from ..engine.state import Array
from ..engine.visited import Visited
from ..rules import Rules
from .dead_ends import find_dead_ends
from .searcher import Searcher

MAX_MOVES = 60
MAX_STATES = 1_000_000
_FEW_STATES = 64


def stuck_state(rules: Rules, deal: int) -> Array | None:
    """Where random moves other than mercis run out, or None if they go on too long."""
    states = board.dealt(rules, deal)
    return states if _play_at_random(states, deal, np.empty(MOST_MOVES, np.int32)) else None


def mercis_of(states: Array) -> Array:
    """The codes of a stuck position's moves, in the order that their labels have."""
    return np.sort(board.legal_codes(states, every_empty_pile=False))


def label_mercis(rules: Rules, states: Array) -> Array | None:
    """Whether each merci keeps a win. None if one is undecided, or if over a third of them win."""
    codes = mercis_of(states)
    wins = np.zeros(len(codes), bool)
    searcher = Searcher(rules, max_states=MAX_STATES, short_lines=False)
    children = np.repeat(states, len(codes))
    for place, code in enumerate(codes.tolist()):
        calls.try_move(children[place : place + 1], code)
    dead = find_dead_ends(children, Visited.empty(len(codes)), _FEW_STATES)
    for place in np.flatnonzero(~dead).tolist():
        found = searcher.search(children[place : place + 1], remember=True)
        if found.verdict == "unknown" and found.states < MAX_STATES:
            raise MemoryError("the solver ran out of memory while it labelled a puzzle")
        wins[place] = found.verdict == "winnable"
        if found.verdict == "unknown" or 3 * wins.sum() > len(codes):
            return None
    return wins


@kernel
def _play_at_random(states: Array, counter: int, moves: Array) -> bool:
    """Each move draws a number and the lowest is played, so their order does not matter."""
    for _ in range(MAX_MOVES):
        count = list_moves(states[0], moves, False)
        if not count:
            return True
        counter, best = mix(wrapping_add(counter, GAMMA)), i64(moves[0])
        for i in range(count):
            if mix(counter ^ moves[i]) < mix(counter ^ best):
                best = i64(moves[i])
        play(states[0], best)
    return False

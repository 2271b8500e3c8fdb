"""Leads a deal to a position in which only mercis are legal, and proves which of them win.

A deal must give the same puzzle for ever, so neither limit may change, nor how moves are drawn.
"""

import numpy as np

from ..engine import board, calls
from ..engine.jit import kernel
from ..engine.machine import i64, wrapping_add
from ..engine.moves import MOST_MOVES, add_mercis, list_moves, play
from ..engine.splitmix import GAMMA, mix
from ..engine.state import STATE, Array, is_won, position_hash
from ..rules import Rules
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
    queue, moves = np.empty(_FEW_STATES, STATE), np.empty(MOST_MOVES, np.int32)
    for place, code in enumerate(codes.tolist()):
        if _is_dead_end(states, code, queue, moves):
            continue
        after = board.clone(states)
        calls.try_move(after, code)
        found = searcher.search(after, remember=True)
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


@kernel
def _is_dead_end(states: Array, code: int, queue: Array, moves: Array) -> bool:
    """Whether all that can follow a move fits in the queue, and holds no win.

    That is so of most mercis, and it would be slow to set up a search for each of them.
    """
    queue[0] = states[0]
    play(queue[0], code)
    done, size = 0, 1
    while done < size and not is_won(queue[done]):
        for i in range(add_mercis(queue[done], moves, list_moves(queue[done], moves, False))):
            if size == len(queue):
                return False
            queue[size] = queue[done]
            play(queue[size], i64(moves[i]))
            first = 0
            while position_hash(queue[first]) != position_hash(queue[size]):
                first += 1
            size += first == size
        done += 1
    return done == size

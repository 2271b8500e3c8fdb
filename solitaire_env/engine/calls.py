"""The kernels that Python calls on a single position, held in a one-item STATE array."""

import numpy as np

from ..errors import SolitaireError
from .actions import action_of, move_of
from .dealing import shuffle
from .jit import kernel
from .machine import i64, prefetch
from .moves import ALLOWED, add_mercis, is_reversible, list_moves, play, refusal
from .observation import COUNT_UNIT, read_flat, write_flat, write_tokens
from .state import Array, refresh

_ROUNDING = COUNT_UNIT / np.float32(2)


@kernel
def deal(dealers: Array, states: Array, number: int) -> None:
    states[0] = dealers[0].blank
    shuffle(dealers[0], states[0], number)


@kernel
def derive(states: Array) -> None:
    refresh(states[0])


@kernel
def legal_moves(states: Array, moves: Array, every_empty_pile: bool) -> int:
    return add_mercis(states[0], moves, list_moves(states[0], moves, every_empty_pile))


@kernel
def try_move(states: Array, move: int) -> int:
    """Play the move if it is legal. Returns ALLOWED or the reason."""
    reason = refusal(states[0], move)
    if reason == ALLOWED:
        play(states[0], move)
    return reason


@kernel
def _replay(states: Array, moves: Array, layouts: Array) -> int:
    s, count = states[0], 0
    for i in range(len(moves)):
        move = i64(moves[i])
        if refusal(s, move) != ALLOWED:
            return -1
        layouts[count] = s.layout
        count = (count + 1) * is_reversible(s, move)
        play(s, move)
    return count


def replay(states: Array, moves: Array) -> Array:
    """Play a game's moves, and return the layouts that repeat masking counts as visited."""
    layouts = np.empty(len(moves), np.int64)
    count = _replay(states, moves, layouts)
    if count < 0:
        raise SolitaireError("the game's moves do not follow: did two threads play it at once?")
    return layouts[:count]


@kernel
def number_moves(numberings: Array, states: Array, moves: Array) -> None:
    """Replace legal moves by their actions."""
    for i in range(len(moves)):
        moves[i] = action_of(numberings[0], states[0], i64(moves[i]))


@kernel
def move_for_action(numberings: Array, states: Array, action: int) -> int:
    return move_of(numberings[0], states[0], action)


@kernel
def observe_flats(states: Array, out: Array) -> None:
    """Takes any number of states, and a row of `out` for each."""
    for row in range(len(states)):
        prefetch(states, row + 2)
        prefetch(out, row + 2)
        write_flat(states[row], out[row])


@kernel
def observe_tokens(states: Array, out: Array) -> None:
    """Takes any number of states, and a row of `out` for each."""
    for row in range(len(states)):
        write_tokens(states[row], out[row])


@kernel
def load_flats(states: Array, flats: Array, scratch: Array) -> int:
    """Load a row of `flats` into each state. Returns the first that no position gives, or -1."""
    for row in range(len(states)):
        if not read_flat(states[row], flats[row]):
            return row
        write_flat(states[row], scratch)
        differing = 0
        for i in range(len(scratch)):
            differing += abs(scratch[i] - flats[row, i]) > _ROUNDING
        if differing:
            return row
    return -1

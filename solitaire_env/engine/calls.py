"""The kernels that Python calls on a single position, held in a one-item STATE array."""

from .actions import action_of, move_of
from .dealing import shuffle
from .jit import kernel
from .machine import i64
from .moves import ALLOWED, add_mercis, list_moves, play, refusal
from .observation import read_flat, write_flat, write_tokens
from .state import Array, refresh

__all__ = ["number_moves", "observe_flat", "try_move"]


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
def replay(states: Array, moves: Array) -> None:
    """Play moves that are known to be legal."""
    for i in range(len(moves)):
        play(states[0], i64(moves[i]))


@kernel
def number_moves(numberings: Array, states: Array, moves: Array) -> None:
    """Replace legal moves by their actions."""
    for i in range(len(moves)):
        moves[i] = action_of(numberings[0], states[0], i64(moves[i]))


@kernel
def move_for_action(numberings: Array, states: Array, action: int) -> int:
    return move_of(numberings[0], states[0], action)


@kernel
def observe_flat(states: Array, out: Array) -> None:
    write_flat(states[0], out)


@kernel
def observe_flats(states: Array, out: Array) -> None:
    """Takes any number of states, and a row of `out` for each."""
    for row in range(len(states)):
        write_flat(states[row], out[row])


@kernel
def observe_tokens(states: Array, out: Array) -> None:
    """Takes any number of states, and a row of `out` for each."""
    for row in range(len(states)):
        write_tokens(states[row], out[row])


@kernel
def load_flat(states: Array, flat: Array) -> bool:
    return read_flat(states[0], flat)

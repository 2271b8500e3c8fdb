"""Repeat masking for a Game, which unlike an env may have repeated positions already."""

import itertools
from collections.abc import Iterator

from .engine import board
from .engine.state import Array
from .game import Game, rewound, state_of
from .moves import Move


def is_within_tableau(move: Move) -> bool:
    """Any other move uses something up, so that no position from before it can come again."""
    return move.kind == "build" and move.source is not None


def visited(game: Game) -> Iterator[Array]:
    """The engine's state in each position that could come again, ending with the present one."""
    history = game.history
    first = len(history) - len(list(itertools.takewhile(is_within_tableau, reversed(history))))
    return itertools.accumulate(history[first:], _after, initial=state_of(rewound(game, first)))


def repeating_moves(game: Game) -> set[Move]:
    """The legal moves that lead to a position which the game has been in, pile order aside."""
    layouts = {states["layout"][0] for states in visited(game)}
    moves = filter(is_within_tableau, game.legal_moves)
    return {move for move in moves if _after(state_of(game), move)["layout"][0] in layouts}


def _after(states: Array, move: Move) -> Array:
    states = board.clone(states)
    board.play(states, move)
    return states

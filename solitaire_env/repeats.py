"""Repeat masking for a Game, which unlike an env may have repeated positions already."""

import itertools

from .game import Game
from .moves import Move

__all__ = ["repeating_moves"]


def repeating_moves(game: Game) -> set[Move]:
    """The legal moves that lead to a position which the game has been in, pile order aside."""

    def within_tableau(move: Move) -> bool:
        return move.kind == "build" and move.source is not None

    def key_after(move: Move) -> object:
        after = game.copy()
        after.play(move)
        return after.key()

    visited, earlier = {game.key()}, game.copy()
    for _ in itertools.takewhile(within_tableau, reversed(game.history)):
        earlier.undo()
        visited.add(earlier.key())
    return {
        move for move in game.legal_moves if within_tableau(move) and key_after(move) in visited
    }

"""Repeat masking for a Game, which unlike an env may have repeated positions already."""

import itertools

from .game import Game, rewound
from .moves import Move

__all__ = ["repeating_moves"]


def is_within_tableau(move: Move) -> bool:
    """Any other move uses something up, so that no position from before it can come again."""
    return move.kind == "build" and move.source is not None


def visited(game: Game) -> list[Game]:
    """The game as it stands, and as it stood in each earlier position that could come again."""
    history = game.history
    shuffles = len(list(itertools.takewhile(is_within_tableau, reversed(history))))
    return [rewound(game, len(history) - back) for back in range(shuffles + 1)]


def repeating_moves(game: Game) -> set[Move]:
    """The legal moves that lead to a position which the game has been in, pile order aside."""

    def key_after(move: Move) -> object:
        after = game.copy()
        after.play(move)
        return after.key()

    keys = {earlier.key() for earlier in visited(game)}
    return {move for move in filter(is_within_tableau, game.legal_moves) if key_after(move) in keys}

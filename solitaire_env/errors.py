"""The errors that bad input raises. Each is a ValueError whose message names the cause."""

import contextlib
from collections.abc import Iterator


class SolitaireError(ValueError):
    """Input that the library cannot use."""


class RulesError(SolitaireError):
    """Rules that describe no playable game."""


class FormatError(SolitaireError):
    """A card, move, position, board, record or stored file that cannot be read."""


class IllegalMoveError(SolitaireError):
    """A move that cannot be played in this position."""


class NoAnswerError(IllegalMoveError):
    """A language model's reply that does not say which move it chose."""


@contextlib.contextmanager
def failing_as(kind: type[SolitaireError], problem: str) -> Iterator[None]:
    """For other people's code, which may raise anything. An error of this `kind` is left alone."""
    try:
        yield
    except kind:
        raise
    except Exception as error:
        raise kind(f"{problem}: {type(error).__name__}: {error}") from error

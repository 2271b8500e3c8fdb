"""The errors that bad input raises. Each is a ValueError whose message names the cause."""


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

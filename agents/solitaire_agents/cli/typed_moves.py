"""Moves as a player types them: tokens, or the shorter forms of `solitaire play`."""

import re

from solitaire_env import Game, IllegalMoveError, Move
from solitaire_env.formats.spelling import plain

_TO = r"(?: ?-?> ?| ?- ?| to | )"
_SHORT = re.compile(
    rf"(?:w|t?(?P<source>\d{{1,3}}))"
    rf"(?:{_TO}?f|{_TO}t?(?P<target>\d{{1,3}})(?:(?: ?x| )(?P<count>\d{{1,3}}))?)",
    re.ASCII,
)
_MERCI = re.compile(rf"m(?:erc[iy])?:? ?(?P<card>\w{{2,3}}){_TO}t?(?P<target>\d{{1,3}})", re.ASCII)


def play_typed(game: Game, line: str) -> None:
    """Play the move, or the row of tokens, on a line. If one is illegal, none is played."""
    words = plain(line).lower().replace(",", " ").split()
    try:
        moves = [Move.parse(word) for word in words]
    except IllegalMoveError:
        moves = [_short_move(game, " ".join(words))]
    trial = game.copy()
    for number, move in enumerate(moves, 1):
        try:
            trial.play(move)
        except IllegalMoveError as error:
            if len(moves) > 1:
                raise IllegalMoveError(f"none played, as move {number} fails: {error}") from None
            others = _between_the_same_piles(game, move)
            raise IllegalMoveError(f"{error}; {others[0]} is legal" if others else error) from None
    for move in moves:
        game.play(move)


def _short_move(game: Game, text: str) -> Move:
    if text == "d":
        return Move("draw")
    if found := _MERCI.fullmatch(text):
        return Move.parse(f"merci:{found['card']}-t{found['target']}")
    found = _SHORT.fullmatch(text)
    if found is None:
        raise IllegalMoveError(f"{text[:40]!r} is neither a move nor a command: help lists them")
    source = int(found["source"]) if found["source"] else None
    if found["target"] is None:
        return Move("home", source)
    move = Move("build", source, int(found["target"]), int(found["count"] or 1))
    choices = [] if found["count"] else _between_the_same_piles(game, move)
    if len(choices) > 1:
        raise IllegalMoveError(
            f"1 to {len(choices)} cards can go there: add how many, as in "
            f"{source} {move.target} {len(choices)}"
        )
    return choices[0] if choices else move


def _between_the_same_piles(game: Game, move: Move) -> list[Move]:
    route = ("build", move.source, move.target)
    return [
        other for other in game.legal_moves if (other.kind, other.source, other.target) == route
    ]

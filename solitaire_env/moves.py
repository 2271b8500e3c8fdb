"""Moves as values, and their tokens."""

import dataclasses
import re
from typing import Literal

from .cards import NAMES, parse_card
from .errors import FormatError, IllegalMoveError
from .support.checks import brief

_TOKEN = re.compile(
    r"(?:w|t(?P<source>\d{1,3}))-(?:f|t(?P<target>\d{1,3})(?:x(?P<count>\d{1,3}))?)"
    r"|merci:(?P<card>\w{2,3})-t(?P<merci_target>\d{1,3})",
    re.ASCII,
)


@dataclasses.dataclass(frozen=True, slots=True, repr=False)
class Move:
    """One move. `str(move)` is its token, and `Move.parse` reads one. Piles count from 1."""

    #: A draw from the stock, a card to a foundation, cards to a tableau pile, or a merci.
    kind: Literal["draw", "home", "build", "merci"]
    #: The pile that the cards leave. None for the waste, a draw and a merci.
    source: int | None = None
    #: The tableau pile that they go to, if any.
    target: int | None = None
    #: How many cards move as a unit.
    count: int = 1
    #: The card that a merci moves, such as `7S`.
    card: str | None = None

    @classmethod
    def parse(cls, token: str) -> "Move":
        """The move that a token such as `t3-t7x4` stands for, in any letter case."""
        text = token.strip().lower() if isinstance(token, str) else ""
        if text == "draw":
            return cls("draw")
        found = _TOKEN.fullmatch(text)
        if found is None:
            raise IllegalMoveError(
                f"{brief(token)} is not a move; moves look like draw, w-f, w-t2, t3-f, t3-t7, "
                "t3-t7x4 and merci:7S-t4"
            )
        if found["card"]:
            try:
                card = NAMES[parse_card(found["card"])]
            except FormatError as error:
                raise IllegalMoveError(str(error)) from None
            return cls("merci", target=int(found["merci_target"]), card=card)
        source = int(found["source"]) if found["source"] else None
        if not found["target"]:
            return cls("home", source)
        return cls("build", source, int(found["target"]), int(found["count"] or 1))

    def __str__(self) -> str:
        if self.kind == "draw":
            return "draw"
        if self.kind == "merci":
            return f"merci:{self.card}-t{self.target}"
        source = "w" if self.source is None else f"t{self.source}"
        if self.kind == "home":
            return f"{source}-f"
        return f"{source}-t{self.target}" + (f"x{self.count}" if self.count != 1 else "")

    def __repr__(self) -> str:
        return f"Move.parse({str(self)!r})"

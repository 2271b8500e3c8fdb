"""Names cards, piles and moves as the table shows them."""

import re

from ..game import Game
from ..moves import Move
from ..render.art import SUIT_SIGNS


def with_signs(text: str) -> str:
    """The text with each card, such as TC, written as 10♣."""
    return re.sub(
        r"\b([2-9TJQKA])([CDHS])\b", lambda c: c[1].replace("T", "10") + SUIT_SIGNS[c[2]], text
    )


def name_cards(cards: list[str]) -> str:
    """A card, or the two ends of several."""
    return with_signs(cards[0] if len(cards) == 1 else f"{cards[0]}…{cards[-1]}")


def name_move(game: Game, move: Move) -> str:
    """A legal move of the game, such as "10♣ from pile 2 to pile 7"."""
    if move.kind == "draw":
        return "a draw from the stock"
    if move.kind == "merci":
        return with_signs(f"{move.card} to pile {move.target} by the merci")
    position = game.position()
    cards = position["tableau"][move.source - 1] if move.source else position["waste"]
    source = f"pile {move.source}" if move.source else "the waste"
    target = f"pile {move.target}" if move.target else "a foundation"
    return f"{name_cards(cards[-move.count :])} from {source} to {target}"


def name_last_move(game: Game) -> str:
    """The move that led to a game which has had one."""
    before = game.copy()
    return name_move(before, before.undo())


def listed(items: list[str]) -> str:
    """Such as "this, that and the other"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")

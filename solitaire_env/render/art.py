"""The cards and signs. Ranks are drawn as strokes, so that they need no font."""

import functools
from typing import Literal, TypeAlias

from .shapes import Art, Box, Point, Shape, Stamp, circle, line, rounded

CARD = Box(0, 0, 64, 88)
#: What stands for a buried card in a pile too tall to fan.
CHIP = Box(0, 0, 32, 22)
CORNER = 6

FELT, LANE, RAIL, CHALK = "#1d6847", "#1a5d40", "#11402c", "#4d9173"
PAPER, EDGE, BLACK, RED = "#fffdf7", "#9aa39b", "#1c2230", "#c8202f"
GOLD, CREAM, NAVY, PALE = "#f4be3a", "#ffefb8", "#27447c", "#cfe6d9"
BLUE, SKY, ALARM, LIME = "#4568a8", "#55c8ff", "#ff7a6e", "#8fe651"

#: The way a pile grows, which decides the edge of each card that stays in sight.
Way: TypeAlias = Literal["down", "left", "right"]

# Each rank fills about 10 by 14 from the origin.
_RANKS = {
    "A": "M0 14L5 0L10 14M1.8 9.8L8.2 9.8",
    "2": "M0.8 3.4C1.2 -1.2 9.2 -1.2 9.2 3.8C9.2 7.5 2 9.5 0.7 14L9.5 14",
    "3": "M1 0L9 0L4.2 5.5C10.8 5 11 14.1 4.8 14.1C2.8 14.1 1.3 13.3 0.6 12",
    "4": "M7.4 14L7.4 0L0 10.2L10 10.2",
    "5": "M8.8 0L2 0L1.3 6.2C4 4.2 9.4 4.9 9.4 9.5C9.4 14.8 2.6 15.2 0.7 12",
    "6": "M7.8 0.2C3.5 -0.7 0.7 3 0.7 9.2C0.7 15.7 9.3 15.7 9.3 9.7C9.3 4.4 1.7 4.2 0.7 9.2",
    "7": "M0.6 0L9.4 0C6.6 4 4.6 9 4 14",
    "8": "M5 6.4C0 6.2 0 -0.1 5 -0.1C10 -0.1 10 6.2 5 6.4C-0.9 6.6 -0.9 14.1 5 14.1"
    "C10.9 14.1 10.9 6.6 5 6.4",
    "9": "M2.2 13.8C6.5 14.7 9.3 11 9.3 4.8C9.3 -1.7 0.7 -1.7 0.7 4.3C0.7 9.6 8.3 9.8 9.3 4.8",
    "T": "M-0.6 0L-0.6 14M3.4 4.5C3.4 -1.5 10.6 -1.5 10.6 4.5L10.6 9.5C10.6 15.5 3.4 15.5 3.4 9.5Z",
    "J": "M4 0L8.2 0L8.2 10C8.2 15.4 1.2 15.4 1.2 10.6",
    "Q": "M0 6.8C0 -2.3 10 -2.3 10 6.8C10 16 0 16 0 6.8M5.6 10L10.2 15",
    "K": "M1 0L1 14M9 0L1 8.6M4 5.6L9.6 14",
}

# Each suit fills about 100 by 100 around the origin.
_STEM = "M-3 10C-4 32 -9 42 -19 50L19 50C9 42 4 32 3 10Z"
_SUITS: dict[str, list[str]] = {
    "C": [circle(0, -26, 24), circle(-26, 11, 24), circle(26, 11, 24), circle(0, 2, 13), _STEM],
    "D": ["M0 -52C12 -33 26 -16 42 0C26 16 12 33 0 52C-12 33 -26 16 -42 0C-26 -16 -12 -33 0 -52Z"],
    "H": [
        "M0 48C-12 26 -48 6 -48 -21C-48 -52 -8 -55 0 -24C8 -55 48 -52 48 -21C48 6 12 26 0 48Z",
    ],
    "S": [
        "M0 -52C-12 -30 -46 -14 -46 11C-46 38 -10 41 0 16C10 41 46 38 46 11C46 -14 12 -30 0 -52Z",
        _STEM,
    ],
}

# What a court card wears above its suit: an outline, and the tips that carry a jewel.
_HEADWEAR: dict[str, tuple[str, list[Point]]] = {
    "K": ("M-14 8L-17 -8L-7.5 0L0 -12L7.5 0L17 -8L14 8Z", [(-17, -9), (0, -13), (17, -9)]),
    "Q": (
        "M-13 8L-17 -3L-10 2L-9 -7L-3.5 1L0 -9L3.5 1L9 -7L10 2L17 -3L13 8Z",
        [(-17, -4), (-9, -8), (0, -10.5), (9, -8), (17, -4)],
    ),
    "J": (
        "M-12 8C-12 2 -12 -3 -17 -2C-14 -9 -6 -6 -4 0C-4 -6 -2 -10 3 -12C2 -7 4 -4 4 0"
        "C6 -6 14 -9 17 -2C12 -3 12 2 12 8Z",
        [(-17, 0), (4, -12), (17, 0)],
    ),
}

SUIT_SIGNS = {"C": "♣", "D": "♦", "H": "♥", "S": "♠"}


def _ink(suit: str) -> str:
    return RED if suit in "DH" else BLACK


def _rank(card: str) -> Art:
    return (Shape(_RANKS[card[0]], stroke=_ink(card[1]), width=2.3),)


@functools.cache
def pip(suit: str, colour: str | None = None) -> Art:
    return tuple(Shape(path, colour or _ink(suit)) for path in _SUITS[suit])


@functools.cache
def _blank(colour: str) -> Art:
    shadow = Shape(rounded(Box(-1, 0, 66, 90), CORNER + 1), "#000000", opacity=0.22)
    return shadow, Shape(rounded(CARD.grown(-0.5), CORNER - 0.5), colour, EDGE)


@functools.cache
def _court(rank: str, suit: str) -> Art:
    outline, tips = _HEADWEAR[rank]
    ink = _ink(suit)
    hat = (
        Shape(outline, GOLD, ink, 1.2),
        Shape(rounded(Box(-14, 6.5, 28, 4), 1.5), ink),
        *(Shape(circle(x, y, 2), ink) for x, y in tips),
    )
    return Stamp(hat, 0, -15), Stamp(pip(suit), 0, 13, 0.28)


@functools.cache
def face(card: str, way: Way, marked: bool = False, plain: bool = False) -> Art:
    """A card whose rank and suit lie on the edge that a pile growing this way leaves in sight.

    A `plain` one has nothing else, so that no sliver of its middle shows in a tight fan.
    """
    rank, suit = card[0], card[1]
    if way == "down":
        index = Stamp(_rank(card), 7, 4.5, 0.92), Stamp(pip(suit), 52, 11, 0.145)
        x, y, size = 32, 54, 0.42
    else:
        middle = 10 if way == "right" else CARD.width - 10
        index = Stamp(_rank(card), middle - 5, 7), Stamp(pip(suit), middle, 33, 0.14)
        x, y, size = 41 if way == "right" else 23, 60, 0.36
    if rank in _HEADWEAR:
        centre = Stamp(_court(rank, suit), x, y + 1, size / 0.42)
    else:
        centre = Stamp(pip(suit), x, y, size)
    return Stamp(_blank(CREAM if marked else PAPER)), *index, *(() if plain else (centre,))


@functools.cache
def chip(card: str, marked: bool = False) -> Art:
    tile = Shape(rounded(CHIP.grown(-0.5), 3), CREAM if marked else PAPER, EDGE)
    return tile, Stamp(_rank(card), 4.5, 5, 0.86), Stamp(pip(card[1]), 23, 11, 0.125)


@functools.cache
def back() -> Art:
    lattice = (
        Stamp(pip("D", BLUE), 14 + 12 * column, 14 + 15 * row, 0.13)
        for column in range(4)
        for row in range(5)
    )
    return Stamp(_blank(PAPER)), Shape(rounded(CARD.grown(-4), 3), NAVY), *lattice


@functools.cache
def space(suit: str | None = None) -> Art:
    """Where a card may lie."""
    outline = Shape(rounded(CARD.grown(-1), CORNER), LANE, CHALK, 1.5)
    return (outline, Stamp(pip(suit, CHALK), *CARD.centre, 0.32)) if suit else (outline,)


@functools.cache
def merci_sign(unspent: bool) -> Art:
    """A shield that bears a key: gold while there is a merci to spend."""
    shield = "M32 3C41 8 50 9 58 9L58 33C58 50 45 61 32 67C19 61 6 50 6 33L6 9C14 9 23 8 32 3Z"
    fill, edge, ink = (GOLD, CREAM, RAIL) if unspent else (LANE, CHALK, CHALK)
    key = circle(32, 22, 6.5) + line((32, 29), (32, 53)) + "M32 44L38 44M32 51L40 51"
    return Shape(shield, fill, edge, 2), Shape(key, stroke=ink, width=3.4)


def plate(box: Box, colour: str, radius: float = 0, opacity: float = 1) -> Stamp:
    """A filled rectangle."""
    outline = rounded(box._replace(x=0, y=0), radius)
    return Stamp((Shape(outline, colour, opacity=opacity),), box.x, box.y)


def ring(box: Box, colour: str, width: float = 3) -> Stamp:
    """An outline around cards."""
    outline = rounded(box._replace(x=0, y=0).grown(0.5), min(CORNER + 0.5, box.height / 4))
    return Stamp((Shape(outline, stroke=colour, width=width),), box.x, box.y)

"""Where things lie on the table. It depends on the rules alone, so every frame has one size."""

import dataclasses
import functools
import math
from typing import NamedTuple

from ..rules import Rules
from .art import CARD, CHIP, Way
from .shapes import Box, Point

FOOTER = 36
_WIDTH = 960
_MARGIN = 16
_COLUMN = 76  # from one card to the next beside it
_ROW = 100
_STRIP = 19  # the least of a covered card that shows its rank and suit
_LOOSEST: dict[Way, int] = {"down": 28, "left": 42, "right": 42}
_CHIP_SCALES = (1, 0.8, 0.66, 0.5, 0.4, 0.33)
_LEAST_FANNED = 6


class Slot(NamedTuple):
    """Where a card lies, and the part of it that no other covers."""

    box: Box
    visible: Box
    is_chip: bool = False


@dataclasses.dataclass(frozen=True)
class Lane:
    """The room that a pile may grow in."""

    box: Box
    way: Way
    label: Point | None = None

    @property
    def base(self) -> Box:
        """Where the first card lies."""
        return self._part(0, self._extent(CARD))

    def slots(self, count: int) -> list[Slot]:
        """Slots for a pile, buried card first. What cannot be fanned legibly becomes chips."""
        card = self._extent(CARD)
        room = self._extent(self.box) - card
        chips, used = self._chips(count, room)
        fanned = count - len(chips)
        step = min(_LOOSEST[self.way], (room - used) / max(fanned - 1, 1))
        starts = [round(used + step * place) for place in range(fanned)]
        ends = [*starts[1:], starts[-1] + card] if starts else []
        return chips + [
            Slot(self._part(start, card), self._part(start, end - start))
            for start, end in zip(starts, ends, strict=True)
        ]

    def _chips(self, count: int, room: float) -> tuple[list[Slot], float]:
        """As few and as large chips as leave room to fan the rest, and the length they take."""
        if (count - 1) * _STRIP <= room:
            return [], 0
        for scale in _CHIP_SCALES:
            length, breadth = self._extent(CHIP) * scale, self._breadth(CHIP) * scale
            abreast = int(self._breadth(CARD) / breadth)
            least_fanned = 1 if scale == _CHIP_SCALES[-1] else _LEAST_FANNED
            for buried in range(abreast, count - least_fanned + 1, abreast):
                used = buried // abreast * length + 2
                if used + (count - buried - 1) * _STRIP <= room:
                    boxes = (
                        self._part(i // abreast * length, length, i % abreast * breadth, breadth)
                        for i in range(buried)
                    )
                    return [Slot(box, box, is_chip=True) for box in boxes], used
        raise AssertionError(f"every lane has room for all the cards, and {count} did not fit")

    def _extent(self, box: Box) -> float:
        return box.height if self.way == "down" else box.width

    def _breadth(self, box: Box) -> float:
        return box.width if self.way == "down" else box.height

    def _part(self, start: float, length: float, side: float = 0, breadth: float = 0) -> Box:
        lane, breadth = self.box, breadth or self._breadth(CARD)
        if self.way == "down":
            return Box(lane.x + side, lane.y + start, breadth, length)
        x = lane.x + start if self.way == "right" else lane.x + lane.width - start - length
        return Box(x, lane.y + side, length, breadth)


@dataclasses.dataclass(frozen=True)
class Layout:
    """The places on a table. Its sizes are multiples of 16, as video encoders like."""

    width: int
    height: int
    piles: tuple[Lane, ...]
    #: By suit, then by deck.
    foundations: tuple[Box, ...]
    merci: Box | None = None
    stock: Box | None = None
    waste: Lane | None = None


@functools.lru_cache(maxsize=64)
def layout_for(rules: Rules) -> Layout:
    one_open_deck = rules.decks == 1 and not rules.stock_size
    return _wings(rules) if one_open_deck and 6 <= len(rules.piles) <= 12 else _columns(rules)


def _wings(rules: Rules) -> Layout:
    """Two wings of rows that grow outwards, with the foundations and the merci between them."""
    per_wing = math.ceil(len(rules.piles) / 2)
    rows = max(per_wing, 4 + bool(rules.merci))
    height = _rounded_up(rows * _ROW + _MARGIN + FOOTER)
    middle, gap, length = _WIDTH / 2, 72, 392

    def top(row: int, among: int) -> float:
        return (height - FOOTER - among * _ROW + _ROW - CARD.height) // 2 + row * _ROW

    piles = []
    for pile in range(len(rules.piles)):
        y, left = top(pile % per_wing, per_wing), pile < per_wing
        box = Box(middle - gap - length if left else middle + gap, y, length, CARD.height)
        label = middle + (gap - 17) * (-1 if left else 1), y + CARD.height / 2
        piles.append(Lane(box, "left" if left else "right", label))
    cells = 4 + bool(rules.merci)
    centre = [CARD._replace(x=middle - CARD.width / 2, y=top(row, cells)) for row in range(cells)]
    return Layout(
        _WIDTH, height, tuple(piles), tuple(centre[:4]), centre[4] if rules.merci else None
    )


def _columns(rules: Rules) -> Layout:
    """The foundations, then any stock and waste, then piles that grow downwards."""
    columns = max(len(rules.piles), 12)
    width = _rounded_up(columns * _COLUMN + 3 * _MARGIN)

    def row(count: int, y: float) -> list[Box]:
        left = (width - count * _COLUMN + _COLUMN - CARD.width) // 2
        return [CARD._replace(x=left + column * _COLUMN, y=y) for column in range(count)]

    homes = 4 * rules.decks
    first_row = row(homes + bool(rules.merci), _MARGIN)
    y = _MARGIN + _ROW
    stock = waste = None
    if rules.stock_size:
        stock, first, *_, last = row(columns, y)
        waste = Lane(first.joined(last), "right")
        y += _ROW
    y += 18
    height = _rounded_up(y + CARD.height + 16 * _STRIP + 8 + FOOTER)
    piles = tuple(
        Lane(box._replace(height=height - FOOTER - 8 - y), "down", (box.centre[0], y - 14))
        for box in row(len(rules.piles), y)
    )
    merci = first_row[-1] if rules.merci else None
    return Layout(width, height, piles, tuple(first_row[:homes]), merci, stock, waste)


def _rounded_up(size: float) -> int:
    return 16 * math.ceil(size / 16)

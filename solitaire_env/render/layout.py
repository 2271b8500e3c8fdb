"""Where things lie on the table.

A `Layout` depends on the rules alone, so every frame has one size. `Places` puts a position on it.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

from ..cards import CODES, NAMES, SUITS
from ..moves import Move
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
_NUMBERS = 18  # the room for its number above a pile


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
            choices = [*range(abreast, count - _LEAST_FANNED + 1, abreast)]
            if scale == _CHIP_SCALES[-1]:
                choices = [*range(abreast, count, abreast), count - 1]
            for buried in choices:
                used = math.ceil(buried / abreast) * length + 2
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
    footer: int = FOOTER
    #: The size of its lettering. A notebook often shows a wide table at 60%, which makes this 12.
    text: int = 20


@functools.lru_cache(maxsize=64)
def layout_for(rules: Rules, narrow: bool = False) -> Layout:
    """A `narrow` one is five or six cards wide, for a phone. A small game gets a small table."""
    piles = len(rules.piles)
    if not narrow and rules.decks == 1 and not rules.stock_size and 6 <= piles <= 12:
        return _wings(rules)
    small = rules.decks == 1 and piles <= 8 and sum(rules.piles) <= 26
    if narrow or small:
        across = max(_per_row(piles, 6 if narrow else 8), 5)
        layout = _columns(rules, across, margin=8, fanned=9 if small else 12, footer=FOOTER + 24)
        return dataclasses.replace(layout, text=15)
    return _columns(rules, max(piles, 12), margin=3 * _MARGIN, fanned=17, footer=FOOTER)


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


def _columns(rules: Rules, across: int, *, margin: int, fanned: int, footer: int) -> Layout:
    """The foundations, then any stock and waste, then piles that grow downwards.

    A row holds `across` cards, and a pile has room to fan out `fanned`.
    """
    width = _rounded_up(across * _COLUMN + margin)

    def rows(count: int, y: float, pitch: float = _ROW) -> list[Box]:
        per_row = _per_row(count, across)
        left = (width - per_row * _COLUMN + _COLUMN - CARD.width) // 2
        cells = (divmod(cell, per_row) for cell in range(count))
        return [
            CARD._replace(x=left + column * _COLUMN, y=y + row * pitch) for row, column in cells
        ]

    homes = 4 * rules.decks
    head = rows(homes + bool(rules.merci), _MARGIN)
    y = head[-1].y + _ROW
    stock = waste = None
    if rules.stock_size:
        stock, first, *_, last = rows(across, y)
        waste = Lane(first.joined(last), "right")
        y += _ROW
    tiers, gaps = math.ceil(len(rules.piles) / across), _NUMBERS + 8
    height = _rounded_up(y + tiers * (CARD.height + (fanned - 1) * _STRIP + gaps) + footer)
    pitch = (height - footer - y) // tiers
    piles = tuple(
        Lane(box._replace(height=pitch - gaps), "down", (box.centre[0], box.y - 14))
        for box in rows(len(rules.piles), y + _NUMBERS, pitch)
    )
    merci = head[-1] if rules.merci else None
    return Layout(width, height, piles, tuple(head[:homes]), merci, stock, waste, footer)


def _per_row(count: int, most: int) -> int:
    """How many things to put in a row, for the fewest and most even rows."""
    return math.ceil(count / math.ceil(count / most))


def _rounded_up(size: float) -> int:
    return 16 * math.ceil(size / 16)


class Places:
    """Piles are named as in a `Move`: by their number from 1, and the waste by None."""

    def __init__(self, rules: Rules, position: dict[str, Any], narrow: bool = False) -> None:
        self.layout = layout = layout_for(rules, narrow)
        self.lanes: dict[int | None, Lane] = dict(enumerate(layout.piles, 1))
        self.cards: dict[int | None, list[str]] = dict(enumerate(position["tableau"], 1))
        if layout.waste:
            self.lanes[None], self.cards[None] = layout.waste, position["waste"]
        self.slots: dict[int | None, list[Slot]] = {
            pile: lane.slots(len(self.cards[pile])) for pile, lane in self.lanes.items()
        }
        #: The suit and top card of each of the table's foundations. A card never changes place.
        self.homes: list[tuple[str, str | None]] = []
        for suit in SUITS:
            tops = [card for card in position["foundations"] if card[1] == suit]
            tops.sort(key=CODES.__getitem__, reverse=True)
            self.homes += [(suit, top) for top in tops + [None] * (rules.decks - len(tops))]

    def top(self, pile: int | None, count: int = 1) -> Box:
        """Around a pile's top cards, or its space if it has none."""
        slots = self.slots[pile][-count:]
        return slots[0].box.joined(slots[-1].box) if slots else self.lanes[pile].base

    def origin(self, move: Move) -> Box:
        """Where a move's arrow starts: the part in sight of the deepest card that it picks up."""
        if move.kind == "draw" and (stock := self.layout.stock):
            return stock._replace(y=stock.y + stock.height - 30, height=30)  # below its count
        if move.kind == "merci":
            pile = next(p for p, cards in self.cards.items() if p and move.card in cards)
            return self.slots[pile][self.cards[pile].index(str(move.card))].visible
        return self.slots[move.source][-move.count].visible

    def destination(self, move: Move) -> Box:
        """What a move puts its cards on."""
        if move.kind != "home":
            return self.top(move.target)
        card = self.cards[move.source][-1]
        return self.layout.foundations[self.homes.index((card[1], NAMES.get(CODES[card] - 4)))]

    def number(self, pile: int | None) -> Box | None:
        """Where a pile has its number."""
        label = self.lanes[pile].label
        return label and Box(*label, 0, 0).grown(3 + self.layout.text / 2)

    def inscriptions(self) -> list[Box]:
        """What a player reads: each card's rank and suit, the piles' numbers and the stock."""
        layout = self.layout
        boxes = [
            slot.box if slot.is_chip else _corner(slot.box, lane.way)
            for pile, lane in self.lanes.items()
            for slot in self.slots[pile]
        ]
        boxes += [_corner(box, "down") for box in layout.foundations]
        numbers = map(self.number, self.lanes)
        return boxes + [box for box in (*numbers, layout.stock, layout.merci) if box]


def _corner(card: Box, way: Way) -> Box:
    """Where a card in a pile that grows this way has its rank and suit."""
    if way == "down":
        return card._replace(height=_STRIP + 1)
    x = card.x if way == "right" else card.x + card.width - _STRIP
    return Box(x, card.y, _STRIP, card.height / 2)

"""A position laid out on its table: where each card lies, and where a move would take it."""

from typing import Any

from ..cards import CODES, NAMES, SUITS
from ..moves import Move
from ..rules import Rules
from .layout import Lane, Slot, layout_for
from .shapes import Box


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

    def lifted(self, move: Move) -> tuple[int | None, int]:
        """The pile and index of the card that a move picks up: of a run, the deepest."""
        if move.kind == "merci":
            pile = next(p for p, cards in self.cards.items() if p and move.card in cards)
            return pile, self.cards[pile].index(str(move.card))
        return move.source, len(self.cards[move.source]) - move.count

    def origin(self, move: Move) -> Box:
        """Where a move's arrow starts: the part in sight of what it picks up."""
        if move.kind == "draw" and (stock := self.layout.stock):
            return stock._replace(y=stock.y + stock.height - 30, height=30)  # below its count
        pile, index = self.lifted(move)
        return self.slots[pile][index].visible

    def destination(self, move: Move) -> Box:
        """What a move puts its cards on."""
        if move.kind != "home":
            return self.top(move.target)
        card = self.cards[move.source][-1]
        return self.layout.foundations[self.homes.index((card[1], NAMES.get(CODES[card] - 4)))]

    def foundation_under(self, card: str) -> int:
        """The foundation that a card has just gone to: the last of those that show it."""
        return max(index for index, (_, top) in enumerate(self.homes) if top == card)

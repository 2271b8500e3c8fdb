"""Turns clicks and drags into moves. The engine says which are legal, and why the rest are not."""

from typing import Any, Literal, NamedTuple

from ..engine import board
from ..game import Game, state_of
from ..moves import Move
from ..render import art
from ..render.layout import Places
from ..render.marks import draw_selection
from ..render.shapes import Box, Stamp
from .words import name_cards, sentence, with_signs


class Spot(NamedTuple):
    """Something to click, drag or drop on. A "pile" is its cards' room; the waste is pile None."""

    name: str
    kind: Literal["stock", "merci", "card", "foundation", "pile"]
    label: str
    pile: int | None = None
    #: A card's index in its pile, from the buried end, or a foundation's among the foundations.
    place: int = 0


def spots_of(places: Places) -> dict[Spot, Box]:
    """Each spot and its box, in the keyboard's order: every card comes before every destination."""
    layout = places.layout
    spots: dict[Spot, Box] = {}
    if layout.stock:
        spots[Spot("stock", "stock", "stock")] = layout.stock
    if layout.merci:
        spots[Spot("merci", "merci", "merci")] = layout.merci
    rooms: dict[Spot, Box] = {}
    for pile, lane in places.lanes.items():
        name, label = (f"t{pile}", f"pile {pile}") if pile else ("w", "waste")
        rooms[Spot(name, "pile", label, pile)] = lane.box
        for depth, slot in enumerate(places.slots[pile]):
            card = with_signs(places.cards[pile][depth])
            spots[Spot(f"{name}:{depth}", "card", f"{card}, {label}", pile, depth)] = slot.visible
    for index, box in enumerate(layout.foundations):
        spots[Spot(f"f{index + 1}", "foundation", f"foundation {index + 1}", None, index)] = box
    return spots | rooms


class Hand:
    """What the player has picked up in one position.

    Each gesture takes the name of a spot, and returns a legal move or what to tell the player.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._legal = game.legal_moves
        self._places = Places(game.rules, game.position())
        self._spots = {spot.name: spot for spot in spots_of(self._places)}
        self._held: Spot | None = None
        self.has_merci = any(move.kind == "merci" for move in self._legal)
        self.using_merci = False

    @property
    def is_empty(self) -> bool:
        return self._held is None and not self.using_merci

    def click(self, name: str) -> Move | str:
        spot, held = self._spots.get(name), self._held
        self._held = None
        if spot is None:
            self.using_merci = False
            return ""
        if spot.kind == "stock":
            return self._checked(Move("draw"))
        if spot.kind == "merci":
            self.using_merci = self.has_merci and not self.using_merci
            if self.using_merci:
                return (
                    "Merci: pick up any card of a pile, buried or not. The arrow keys reach each."
                )
            return "The merci is kept for later." if self.has_merci else "No merci move is left."
        if held is None:
            return self.lift(name)
        answer = self._take(held, spot)
        if isinstance(answer, Move) or spot == held or spot.kind != "card":
            return answer
        # The click may have been meant to choose another card.
        if not answer:
            return self.lift(name)
        if self._moves(spot):
            self._held = spot
            return f"{answer} Picked up {name_cards(self._cards(spot))} instead."
        return answer

    def double_click(self, name: str) -> Move | str:
        """Send a card home. A pile's room stands for its top card, as does one that just left."""
        spot = self._spots.get(name) or self._spots.get(name.partition(":")[0])
        if spot is None or spot.kind not in ("card", "pile"):
            return self.click(name)
        self._held = None
        count = len(self._places.cards[spot.pile]) - spot.place if spot.kind == "card" else 1
        return self._checked(Move("home", spot.pile, count=count))

    def lift(self, name: str) -> str:
        """Pick up a card and those on it, even if they have no move."""
        spot = self._spots.get(name)
        self._held = spot if spot and spot.kind in ("card", "stock") else None
        if self._held is None:
            return self._why_fixed(spot)
        if self._held.kind == "stock":
            draw = self._checked(Move("draw"))
            return draw if isinstance(draw, str) else "Drop it on the waste to draw."
        if self._moves(self._held):
            return f"{name_cards(self._cards(self._held))} may go to any place marked green."
        return self._why_stuck(self._held)

    def drop(self, name: str) -> Move | str | None:
        """None if nothing could be lifted, for which the reason has been given."""
        spot, held = self._spots.get(name), self._held
        if held is None:
            return None
        answer = self._take(held, spot) if spot else ""
        if not answer and not self._moves(held):
            answer = self.lift(held.name)
        self._held = None
        return answer or "Nothing moved. Drop it on a place that turns green."

    def marks(self, places: Places) -> list[Stamp]:
        """Rings round what is in hand, and round where it may go."""
        marks = []
        if self.using_merci and places.layout.merci:
            marks.append(art.ring(places.layout.merci.grown(2), art.SKY, 4))
        if self._held:
            held = self._held
            marks += draw_selection(places, self._carried(places, held), self._moves(held))
        return marks

    def describe(self, places: Places) -> list[dict[str, Any]]:
        """The spots, for the page. The arrow keys visit the `live` ones, and Tab each `stop`.

        A drag shows the box `carried`. A finger drags a `loose` spot, and scrolls on any other.
        """
        spots = spots_of(places)
        movable = {spot for spot in spots if self._moves(spot)}
        if self._held:
            targets = [places.destination(move) for move in self._moves(self._held)]
            rooms = (spot for spot in spots if spot.kind in ("pile", "foundation"))
            live = [
                self._held,
                *(spot for spot in rooms if any(map(spots[spot].overlaps, targets))),
            ]
        else:
            live = [s for s in spots if s in movable or (s.kind == "merci" and self.has_merci)]
        # The merci can lift any card, and that would be too many for Tab: it stops once a pile.
        stops = live
        if self.using_merci and not self._held:
            stops = list({spot.pile or spot.name: spot for spot in live}.values())
        return [
            {
                "name": spot.name,
                "kind": spot.kind,
                "label": spot.label,
                "box": box,
                "live": spot in live,
                "stop": spot in stops,
                "carried": self._carried(places, spot) if spot.kind in ("card", "stock") else None,
                "loose": spot in movable or self._is_uncovered(spot),
            }
            for spot, box in spots.items()
        ]

    def _is_uncovered(self, spot: Spot) -> bool:
        """Whether it shows the top card of a pile or a foundation."""
        if spot.kind == "foundation":
            return self._places.homes[spot.place][1] is not None
        return spot.kind == "card" and spot.place == len(self._places.cards[spot.pile]) - 1

    def _cards(self, spot: Spot) -> list[str]:
        """What picking up a card lifts."""
        cards = self._places.cards[spot.pile][spot.place :]
        return cards[:1] if self.using_merci else cards

    def _carried(self, places: Places, spot: Spot) -> Box:
        if spot.kind == "stock" and places.layout.stock:
            return places.layout.stock
        slots = places.slots[spot.pile][spot.place :]
        return slots[0].visible if self.using_merci else slots[0].box.joined(slots[-1].box)

    def _moves(self, spot: Spot | None) -> list[Move]:
        """The legal moves that begin by picking this up."""
        if spot is None or spot.kind not in ("card", "stock"):
            return []
        if spot.kind == "stock":
            return [move for move in self._legal if move.kind == "draw"]
        cards = self._cards(spot)
        if self.using_merci:
            return [move for move in self._legal if move.card == cards[0]]
        plain = (move for move in self._legal if move.kind in ("home", "build"))
        return [move for move in plain if (move.source, move.count) == (spot.pile, len(cards))]

    def _take(self, held: Spot, spot: Spot) -> Move | str:
        """Take the held cards to a spot. Where they lie already, there is nothing to say."""
        in_pile = spot.kind in ("card", "pile")
        if held.kind == "stock":
            to_waste = in_pile and spot.pile is None
            return self._checked(Move("draw")) if to_waste else "A drawn card goes on the waste."
        if spot == held or (in_pile and spot.pile == held.pile and not self.using_merci):
            return ""
        if spot.kind != "foundation" and not spot.pile:
            place = "waste" if in_pile else spot.kind
            return f"Cards go to a pile or a foundation, not to the {place}."
        return self._checked(self._move(held, spot.pile))

    def _move(self, held: Spot, pile: int | None) -> Move:
        """What taking the held cards to a pile, or home, would be, legal or not."""
        cards = self._cards(held)
        if self.using_merci:
            return Move("merci", target=pile, card=cards[0])
        return Move("build" if pile else "home", held.pile, pile, len(cards))

    def _checked(self, move: Move) -> Move | str:
        reason = board.refusal_reason(state_of(self._game), move)
        return sentence(with_signs(reason)) if reason else move

    def _why_fixed(self, spot: Spot | None) -> str:
        """Why nothing can be picked up there."""
        if spot and spot.kind == "foundation" and self._is_uncovered(spot):
            return "A card cannot leave a foundation. Undo takes a move back."
        if spot and spot.kind == "merci":
            how = "Click the shield, and then move any card of a pile."
            return how if self.has_merci else "No merci move is left."
        return "There is no card there. Drag a card, or click it and then a place that turns green."

    def _why_stuck(self, spot: Spot) -> str:
        """Where every pile refuses the cards for one reason, that is the reason."""
        piles = (pile for pile in self._places.cards if pile and pile != spot.pile)
        reasons = {str(self._checked(self._move(spot, pile))) for pile in piles}
        reason = reasons.pop() if len(reasons) == 1 else "No pile or foundation takes it."
        card = self._cards(spot)[0]
        if spot.pile and any(move.card == card for move in self._legal):
            reason += " The merci can lift it."
        return f"{with_signs(card)} has no move. {reason}"

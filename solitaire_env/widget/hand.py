"""Turns clicks and drags into moves. The engine says which are legal, and why the rest are not."""

from typing import Any

from ..engine import board
from ..game import Game, state_of
from ..moves import Move
from ..render import art
from ..render.marks import draw_selection
from ..render.places import Places
from ..render.shapes import Box, Stamp
from .spots import Spot, spots_of
from .words import name_cards, sentence, with_signs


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
                return "Merci: pick up any card of a pile, buried or not."
            return "" if self.has_merci else "No merci move is left."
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
        count = len(self._places.cards[spot.pile]) - spot.depth if spot.kind == "card" else 1
        return self._checked(Move("home", spot.pile, count=count))

    def lift(self, name: str) -> str:
        """Pick up a card and those on it, even if they have no move."""
        spot = self._spots.get(name)
        self._held = spot if spot and spot.kind in ("card", "stock") else None
        if self._held is None:
            return "Drag a card, or click it and then a place that turns green."
        if self._held.kind == "stock":
            return "Drop it on the waste to draw."
        if self._moves(self._held):
            return f"{name_cards(self._cards(self._held))} may go to any place marked green."
        return self._why_stuck(self._held)

    def drop(self, name: str) -> Move | str:
        spot, held = self._spots.get(name), self._held
        self._held = None
        return self._take(held, spot) if held and spot else ""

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
        """The spots, for the page. The keyboard visits the `live` ones.

        A drag shows the box `carried`. A finger drags a `loose` spot, and scrolls on any other.
        """
        targets = [places.destination(move) for move in self._moves(self._held)]
        described = []
        for spot, box in spots_of(places).items():
            movable = bool(self._moves(spot))
            if self._held is None:
                live = movable or (spot.kind == "merci" and self.has_merci)
            elif spot.kind in ("pile", "foundation"):
                live = any(map(box.overlaps, targets))
            else:
                live = spot == self._held
            on_top = spot.kind == "card" and spot.depth == len(places.cards[spot.pile]) - 1
            carried = self._carried(places, spot) if spot.kind in ("card", "stock") else None
            about = {"name": spot.name, "kind": spot.kind, "label": spot.label, "live": live}
            described.append(about | {"box": box, "carried": carried, "loose": movable or on_top})
        return described

    def _cards(self, spot: Spot) -> list[str]:
        """What picking up a card lifts."""
        cards = self._places.cards[spot.pile][spot.depth :]
        return cards[:1] if self.using_merci else cards

    def _carried(self, places: Places, spot: Spot) -> Box:
        if spot.kind == "stock" and places.layout.stock:
            return places.layout.stock
        slots = places.slots[spot.pile][spot.depth :]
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

    def _why_stuck(self, spot: Spot) -> str:
        """Where every pile refuses the cards for one reason, that is the reason."""
        piles = (pile for pile in self._places.cards if pile and pile != spot.pile)
        reasons = {str(self._checked(self._move(spot, pile))) for pile in piles}
        reason = reasons.pop() if len(reasons) == 1 else "No pile or foundation takes it."
        card = self._cards(spot)[0]
        if spot.pile and any(move.card == card for move in self._legal):
            reason += " The merci can lift it."
        return f"{with_signs(card)} has no move. {reason}"

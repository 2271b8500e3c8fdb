"""Turns clicks into moves. It only picks among the game's legal moves, and knows no rule."""

from typing import Any, NamedTuple

from ..game import Game
from ..moves import Move
from ..render.marks import draw_selection
from ..render.places import Places
from ..render.shapes import Box, Stamp

_SYMBOLS = str.maketrans({"C": "♣", "D": "♦", "H": "♥", "S": "♠", "T": "10"})


class Spot(NamedTuple):
    """Something to click: a card, the room of a pile, a foundation, the stock or the merci."""

    kind: str
    label: str
    box: Box
    pile: int | None = None
    depth: int = 0  # from the buried end


class Hand:
    """What the player has picked up in one position."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._legal = game.legal_moves
        self.places = Places(game.rules, game.position())
        self.spots = _spots(self.places)
        self.held: Spot | None = None
        self.using_merci = False

    @property
    def has_merci(self) -> bool:
        return any(move.kind == "merci" for move in self._legal)

    def click(self, name: str, *, double: bool = False) -> Move | str:
        """A move for the game to try, or what to tell the player."""
        spot, held = self.spots.get(name), self.held
        self.held = None
        if spot is None:
            self.using_merci = False
            return ""
        if spot.kind == "stock":
            return Move("draw")
        if spot.kind == "merci":
            self.using_merci = self.has_merci and not self.using_merci
            if self.using_merci:
                return "Merci: click any tableau card, buried or not."
            return "" if self.has_merci else "No merci move is left."
        if spot == held:
            homeward = [move for move in self._moves(held) if move.kind == "home"]
            return homeward[0] if double and homeward else ""
        if held and (spot.pile or spot.kind == "foundation"):
            move = self._towards(held, spot)
            elsewhere = spot.pile != held.pile or spot.kind == "foundation"
            if move and (move in self._legal or (elsewhere and not self._moves(spot))):
                return move
        return self._pick_up(spot)

    def marks(self) -> list[Stamp]:
        if not self.held:
            return []
        slots = self.places.slots[self.held.pile][self.held.depth :]
        box = slots[0].visible if self.using_merci else slots[0].box.joined(slots[-1].box)
        return draw_selection(self.places, box, self._moves(self.held))

    def describe(self) -> list[dict[str, Any]]:
        """The spots, back to front. The keyboard visits the `live` ones."""
        if self.held:
            targets = {move.target for move in self._moves(self.held)}
            live = [
                name
                for name, spot in self.spots.items()
                if spot == self.held
                or (spot.kind in ("pile", "foundation") and spot.pile in targets)
            ]
        else:
            lifted = {self.places.lifted(move) for move in self._usable()}
            live = [
                name
                for name, spot in self.spots.items()
                if spot.kind == "stock"
                or (spot.kind == "card" and (spot.pile, spot.depth) in lifted)
            ]
        return [
            {"name": name, "label": spot.label, "box": list(spot.box), "live": name in live}
            for name, spot in self.spots.items()
        ]

    def _usable(self) -> list[Move]:
        kinds = ("merci",) if self.using_merci else ("home", "build")
        return [move for move in self._legal if move.kind in kinds]

    def _moves(self, spot: Spot) -> list[Move]:
        if spot.kind != "card":
            return []
        return [m for m in self._usable() if self.places.lifted(m) == (spot.pile, spot.depth)]

    def _towards(self, held: Spot, spot: Spot) -> Move | None:
        """The move that taking the held cards there would be, legal or not."""
        cards = self.places.cards[held.pile][held.depth :]
        if spot.kind == "foundation":
            return Move("home", held.pile) if len(cards) == 1 and not self.using_merci else None
        if self.using_merci:
            return Move("merci", target=spot.pile, card=cards[0])
        return Move("build", held.pile, spot.pile, len(cards))

    def _pick_up(self, spot: Spot) -> str:
        if spot.kind != "card":
            return "Click a card, and then a place that turns green."
        card, *above = self.places.cards[spot.pile][spot.depth :]
        name = card.translate(_SYMBOLS)
        if self._moves(spot):
            self.held = spot
            what = f"The run from {name}" if above and not self.using_merci else name
            return f"{what} may go to any place marked green."
        advice = " The merci can lift it." if self.has_merci and not self.using_merci else ""
        return f"{name} has no move.{advice if spot.pile else ''}"


def _spots(places: Places) -> dict[str, Spot]:
    layout = places.layout
    spots = {
        f"f{number}": Spot("foundation", f"foundation {number}", box)
        for number, box in enumerate(layout.foundations, 1)
    }
    for kind, box in (("stock", layout.stock), ("merci", layout.merci)):
        if box:
            spots[kind] = Spot(kind, kind, box)
    for pile, lane in places.lanes.items():
        name, label = (f"t{pile}", f"pile {pile}") if pile else ("w", "waste")
        if pile:
            spots[name] = Spot("pile", label, lane.box, pile)
        for depth, (card, slot) in enumerate(
            zip(places.cards[pile], places.slots[pile], strict=True)
        ):
            text = f"{card.translate(_SYMBOLS)}, {label}"
            spots[f"{name}:{depth}"] = Spot("card", text, slot.visible, pile, depth)
    return spots

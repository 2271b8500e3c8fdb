"""The things on a table that can be clicked, dragged or dropped on."""

from typing import Literal, NamedTuple

from ..render.places import Places
from ..render.shapes import Box
from .words import with_signs


class Spot(NamedTuple):
    """A "pile" is the room that its cards lie in. The waste is pile None."""

    name: str
    kind: Literal["stock", "merci", "card", "foundation", "pile"]
    label: str
    pile: int | None = None
    depth: int = 0  # from the buried end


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
    for number, box in enumerate(layout.foundations, 1):
        spots[Spot(f"f{number}", "foundation", f"foundation {number}")] = box
    return spots | rooms

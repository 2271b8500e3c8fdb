"""The picture of a position."""

import textwrap
from typing import Any

from ..engine import board
from ..moves import Move
from ..rules import Rules
from . import art
from .layout import FOOTER, Places
from .shapes import Box, Label, Scene, Stamp


def compose(
    rules: Rules,
    position: dict[str, Any],
    last_move: Move | None = None,
    *,
    narrow: bool = False,
    move_name: str = "",
) -> Scene:
    """The table, with the move that led to it marked. Of the stock, only its size is shown.

    The footer gives that move as `move_name`, or else as its token.
    """
    places = Places(rules, position, narrow)
    layout, size = places.layout, places.layout.text
    state = board.from_position(rules, position)
    home = int(state["home"][0])
    progress = f"{home} of {rules.cards} cards home"
    scene = Scene(layout.width, layout.height, art.FELT, f"{_title(rules)}: {progress}")

    for pile in places.lanes:
        scene.items += _pile(places, pile, last_move)
    scene.items += _foundations(places, last_move)
    if layout.stock:
        scene.items += _stock(layout.stock, len(position["stock"]), size)
    if layout.merci:
        between_wings = layout.piles[0].way != "down"  # elsewhere a foundation lies close beside it
        scene.items += _merci(layout.merci, position["merci"], size if between_wings else 13)
    if home == rules.cards:
        scene.items += _victory(places)

    # A narrow table's footer has two lines. The news of a loss takes the title's place.
    top, narrow = layout.height - layout.footer, layout.footer > FOOTER
    upper, lower = top + FOOTER / 2, layout.height - FOOTER / 2
    caption = f"Last move: {move_name or last_move}" if last_move else ""
    scene.items += [
        art.plate(Box(0, top, layout.width, layout.footer), art.RAIL),
        Label(progress, layout.width - 16, upper, size, art.PALE, "end"),
    ]
    if caption:
        middle = layout.width / 2 - (0 if narrow else 20)  # the title is shorter than the progress
        scene.items.append(Label(caption, middle, lower, size, art.GOLD))
    if home < rules.cards and not len(board.legal_codes(state, every_empty_pile=False)):
        notice = Box(12, upper - 14, 11 * size, 28)
        scene.items += tag(notice, "Lost: no move is left", art.RED, art.PAPER, size)
    else:
        room = 28 if narrow else 42 - len(caption) // 2
        scene.items.append(Label(_title(rules, room), 16, upper, size, art.PALE, "start"))
    return scene


def tag(box: Box, text: str, fill: str, ink: str, size: int) -> list[Stamp | Label]:
    """Text on a plate with round ends."""
    return [art.plate(box, fill, box.height / 2), Label(text, *box.centre, size, ink)]


def _title(rules: Rules, length: int = 48) -> str:
    name, _, changes = str(rules).partition(" ")
    words = (word if word in ("of", "and") else word.title() for word in name.split("-"))
    title = textwrap.shorten(" ".join([*words, changes]), length, placeholder=" ...)")
    return title if "(" in title else title.replace("...)", "(...)")


def _pile(places: Places, pile: int | None, last_move: Move | None) -> list[Stamp | Label]:
    lane, cards, size = places.lanes[pile], places.cards[pile], places.layout.text
    arrived = 0
    if last_move and last_move.kind != "home" and last_move.target == pile:
        arrived = last_move.count

    items: list[Stamp | Label] = [art.plate(lane.box.grown(3), art.LANE, art.CORNER + 3)]
    if not cards:
        items.append(Stamp(art.space(), lane.base.x, lane.base.y))
        if pile is None:
            items.append(Label("waste", *lane.base.centre, size, art.PALE))
    for index, (card, slot) in enumerate(zip(cards, places.slots[pile], strict=True)):
        marked, box = index >= len(cards) - arrived, slot.box
        if slot.is_chip:
            items.append(Stamp(art.chip(card, marked), box.x, box.y, box.width / art.CHIP.width))
        else:
            plain = min(slot.visible.width, slot.visible.height) < art.CARD.width / 2
            items.append(Stamp(art.face(card, lane.way, marked, plain), box.x, box.y))
    if arrived:
        items.append(art.ring(places.top(pile, arrived), art.GOLD))
    if badge := places.number(pile):
        if last_move and last_move.source == pile:
            items += tag(badge, str(pile), art.GOLD, art.RAIL, size)
        else:
            items.append(Label(str(pile), *badge.centre, size, art.PALE))
    return items


def _foundations(places: Places, last_move: Move | None) -> list[Stamp]:
    arrived = last_move.card if last_move and last_move.kind == "home" else ""
    # A card that has just gone home lies on the last of the foundations that show it.
    marked = max((n for n, (_, top) in enumerate(places.homes) if top == arrived), default=None)
    items = []
    for index, box in enumerate(places.layout.foundations):
        suit, top = places.homes[index]
        picture = art.face(top, "down", index == marked) if top else art.space(suit)
        items.append(Stamp(picture, box.x, box.y))
        if index == marked:
            items.append(art.ring(box, art.GOLD))
    return items


def _stock(box: Box, count: int, size: int) -> list[Stamp | Label]:
    if not count:
        return [Stamp(art.space(), box.x, box.y), Label("empty", *box.centre, size, art.PALE)]
    badge = Box(*box.centre, 0, 0).grown(17)
    return [Stamp(art.back(), box.x, box.y), *tag(badge, str(count), art.PAPER, art.NAVY, size)]


def _merci(box: Box, left: int, size: int) -> list[Stamp | Label]:
    text = {0: "merci spent", 1: "merci"}.get(left, f"{left} mercis")
    caption = Label(text, box.centre[0], box.y + 81, size, art.GOLD if left else art.PALE)
    return [Stamp(art.merci_sign(left > 0), box.x, box.y), caption]


def _victory(places: Places) -> list[Stamp | Label]:
    """A banner over the empty tableau: one on each wing, so that the foundations stay in sight."""
    items: list[Stamp | Label] = []
    for way in ("left", "right", "down"):
        boxes = [lane.box for lane in places.layout.piles if lane.way == way]
        if boxes:
            x, y = boxes[0].joined(boxes[-1]).centre
            items += tag(Box(x - 90, y - 32, 180, 64), "Won!", art.GOLD, art.RAIL, 36)
    return items

"""The text picture of a position."""

from typing import Any

from ..formats.text_board import spell_pile
from ..moves import Move
from ..rules import Rules


def draw_text(rules: Rules, position: dict[str, Any], last_move: Move | None = None) -> str:
    """A text board with its piles named as in moves, and the stock counted instead of listed."""
    lines = [f"Foundations: {spell_pile(position['foundations'])}"]
    if rules.stock_size:
        unseen = len(position["stock"])
        lines.append(f"Stock: {unseen} card{'' if unseen == 1 else 's'}")
        lines.append(f"Waste: {spell_pile(position['waste'])}")
    if rules.merci:
        lines.append(f"Merci: {position['merci']}")
    for number, pile in enumerate(position["tableau"], 1):
        lines.append(f"{f't{number}':>3}  {spell_pile(pile)}")
    if last_move is not None:
        lines.append(f"Last move: {last_move}")
    return "\n".join(lines)

"""The text picture of a position."""

from typing import Any

from .._moves import Move
from .._rules import Rules


def draw_text(rules: Rules, position: dict[str, Any], last_move: Move | None = None) -> str:
    lines = [f"Foundations: {' '.join(position['foundations']) or '-'}"]
    if rules.stock_size:
        lines.append(f"Stock: {len(position['stock'])} cards")
        lines.append(f"Waste: {' '.join(position['waste']) or '-'}")
    if rules.merci:
        lines.append(f"Merci: {position['merci']}")
    for number, pile in enumerate(position["tableau"], 1):
        lines.append(f"{f't{number}':>3}  {' '.join(pile) or '-'}")
    if last_move is not None:
        lines.append(f"Last move: {last_move}")
    return "\n".join(lines)

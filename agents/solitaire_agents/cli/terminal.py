"""Boards in a terminal: in colour where it has any, and plain text in a pipe."""

import re
import sys

from rich.console import Console
from rich.text import Text

from solitaire_env import Game
from solitaire_env.support.checks import counted

# Four colours, since most of these games build in suit.
_SUITS = {"C": ("♣", "green"), "D": ("♦", "bright_blue"), "H": ("♥", "bright_red"), "S": ("♠", "")}
_CARD = re.compile(r"\b([2-9ATJQK])([CDHS])\b")
_LABEL = re.compile(r" ?t\d+|\w+:")
_PLAYABLE = re.compile(r"( ?t\d+|Waste:) .*(?P<top>[2-9ATJQK][CDHS])$")


def print_board(text: str) -> None:
    """Print a text board or a text picture."""
    if not sys.stdout.isatty():
        print(text.rstrip("\n"))
        return
    console = Console(highlight=False)
    for line in text.splitlines():
        console.print(_coloured(line, signs=console.encoding.startswith("utf")), soft_wrap=True)


def title_of(game: Game) -> str:
    return f"{game.rules}, {'from a position' if game.deal is None else f'deal {game.deal}'}"


def standing_of(game: Game) -> str:
    """One line on how the game stands."""
    moves = counted(len(game.history), "move")
    home = f"{game.cards_home} of {game.rules.cards} cards home"
    if game.outcome == "won":
        return f"Won in {moves}."
    if game.outcome == "lost":
        return f"Lost after {moves}, with {home}: no move is left."
    return f"{home} after {moves}."


def _coloured(line: str, *, signs: bool) -> Text:
    if line.startswith("Last move"):
        return Text(line, style="dim")
    text = Text(_CARD.sub(lambda card: card[1] + _SUITS[card[2]][0], line) if signs else line)
    for card in _CARD.finditer(line):
        text.stylize(_SUITS[card[2]][1], *card.span())
    if label := _LABEL.match(line):
        text.stylize("dim", *label.span())
    if pile := _PLAYABLE.match(line):
        text.stylize("bold underline", *pile.span("top"))
    return text

"""Arguments that several commands share, and the rules, games and limits that they stand for."""

import ast
import contextlib
import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from solitaire_env import Game, Rules, SolitaireError
from solitaire_env.formats.boards import read_board
from solitaire_env.solver.searcher import DEFAULT_SECONDS
from solitaire_env.support.checks import brief

from ..importing import import_object

GameName = Annotated[
    str, typer.Argument(metavar="GAME", help="marie-rose, fortress-of-mercy or another preset.")
]
RuleChanges = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="FIELD=VALUE", help="Change a rule. May be repeated."),
]
NetworkClasses = Annotated[
    list[str] | None,
    typer.Option(
        "--network",
        metavar="FILE.py:CLASS",
        help="The class of your own network, for weights that name it. May be repeated.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines alone.")]
Deal = Annotated[int | None, typer.Option(metavar="N", help="A deal's number.")]
Board = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A text board or a JSON position; - is standard input."),
]
MaxSeconds = Annotated[
    float | None,
    typer.Option(
        metavar="S",
        help="Time for each search.",
        show_default=f"{DEFAULT_SECONDS:g}, unless --max-states is given",
    ),
]
MaxStates = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Positions for each search. Alone, it makes answers repeatable."
    ),
]


def assignments(flag: str, changes: list[str] | None, example: str) -> dict[str, Any]:
    """The values of a repeated NAME=VALUE option."""
    values = {}
    for change in changes or ():
        name, equals, text = (part.strip() for part in change.partition("="))
        if not equals:
            raise SolitaireError(f"{flag} takes NAME=VALUE, such as {example}, not {change!r}")
        values[name.replace("-", "_")] = _value(text)
    return values


def _value(text: str) -> Any:
    """JSON, or a Python literal such as `True` or `64,32`, or else plain text."""
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return text


def rules_from(game: str, changes: list[str] | None) -> Rules:
    fields = assignments("--rule", [change.lower() for change in changes or ()], "head_start=20")
    return Rules.named(game.strip().lower(), **fields)


def network_classes(sources: list[str] | None) -> list[type]:
    classes = []
    for source in sources or ():
        if not isinstance(found := import_object(source), type):
            raise SolitaireError(f"--network takes a class, and {source} is {brief(found)}")
        classes.append(found)
    return classes


def start_game(rules: Rules, deal: int | None, board: Path | None) -> Game:
    if board is not None and deal is None:
        return Game.from_position(rules, read_board(rules, board))
    if deal is not None and board is None:
        return Game.from_deal(rules, deal)
    raise SolitaireError("give either --deal N or --board FILE")


def memory_size(text: str) -> int:
    """Bytes from `512MB`, `1.5 GiB`, `2g` or a bare count. Units go by 1,024."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?)\s*(?:([kmgt])i?)?b?", text.strip().lower())
    size = int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else 0
    if not 1 << 20 <= size <= 1 << 50:
        raise SolitaireError(
            f"--max-memory takes a size of at least 1MB, such as 512MB or 2GB, not {brief(text)}"
        )
    return size

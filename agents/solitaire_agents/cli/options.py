"""Arguments that several commands share."""

import json
from typing import Annotated, Any

import typer

from solitaire_env import Rules, SolitaireError

GameName = Annotated[
    str, typer.Argument(metavar="GAME", help="marie-rose, fortress-of-mercy or another preset.")
]
RuleChanges = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="FIELD=VALUE", help="Change a rule. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines alone.")]


def assignments(flag: str, changes: list[str] | None, example: str) -> dict[str, Any]:
    """The values of a repeated NAME=VALUE option. Commas make a list."""
    values = {}
    for change in changes or ():
        name, equals, text = change.partition("=")
        if not equals:
            raise SolitaireError(f"{flag} takes FIELD=VALUE, such as {example}, not {change!r}")
        name, text = name.strip().replace("-", "_"), text.strip()
        if name in ("piles", "layers"):
            text = f"[{text.strip('[](),')}]"
        try:
            values[name] = json.loads("0" * text.startswith(".") + text.lower())
        except (ValueError, RecursionError):
            values[name] = text
    return values


def rules_from(game: str, changes: list[str] | None) -> Rules:
    fields = assignments("--rule", [change.lower() for change in changes or ()], "head_start=20")
    return Rules.named(game.strip().lower(), **fields)

"""Arguments that several commands share."""

import json
from typing import Annotated

import typer

from solitaire_env import Rules, RulesError

GameName = Annotated[
    str, typer.Argument(metavar="GAME", help="marie-rose, fortress-of-mercy or another preset.")
]
RuleChanges = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="FIELD=VALUE", help="Change a rule. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines alone.")]


def rules_from(game: str, changes: list[str] | None) -> Rules:
    fields = {}
    for change in changes or ():
        field, equals, text = change.partition("=")
        if not equals:
            raise RulesError(f"--rule takes FIELD=VALUE, such as head_start=20, not {change!r}")
        field = field.strip().replace("-", "_")
        text = text.strip().lower()
        if field == "piles":
            text = f"[{text.strip('[](),')}]"
        try:
            fields[field] = json.loads(text)
        except (ValueError, RecursionError):
            fields[field] = text
    return Rules.named(game.strip().lower(), **fields)

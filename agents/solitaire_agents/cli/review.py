"""`solitaire review`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import solitaire_env
from solitaire_env import Game, SolitaireError
from solitaire_env.formats.records import placed_records
from solitaire_env.support.files import error_context

from ..evaluation.text import labelled
from .options import AsJson, MaxSeconds, MaxStates, search_limits


def command(
    file: Annotated[
        Path, typer.Argument(metavar="RECORD", help="A file of records; - is standard input.")
    ],
    deal: Annotated[
        int | None, typer.Option(metavar="N", help="Only the file's games of this deal.")
    ] = None,
    as_json: AsJson = False,
    max_seconds: MaxSeconds = None,
    max_states: MaxStates = None,
    avoid_repeats: Annotated[
        bool | None,
        typer.Option(
            "--avoid-repeats/--allow-repeats",
            help="Whether a win must be one that repeat masking allows.",
            show_default="avoid them in an agent's games",
        ),
    ] = None,
) -> None:
    """Find the move that threw each game away, and one that would have kept the win."""
    seconds, states = search_limits(max_seconds, max_states)
    games = []
    for place, record in placed_records(file):  # all are checked before the slow part begins
        if deal is None or record.get("deal") == deal:
            with error_context(file), error_context(place):
                games.append((Game.from_record(record), _player_of(record)))
    if not games:
        raise SolitaireError(f"{file} holds no record" + f" of deal {deal}" * (deal is not None))

    for game, player in games:
        masked = bool(player) if avoid_repeats is None else avoid_repeats
        review = solitaire_env.review(game, seconds, states, avoid_repeats=masked)
        if as_json:
            about = game.to_record()
            del about["moves"]
            print(json.dumps(about | player | review.to_dict()), flush=True)
        else:
            start = "from a position" if game.deal is None else f"deal {game.deal}"
            by = f", played by {labelled(player['agent'], player['sees_stock'])}" if player else ""
            print(f"{game.rules}, {start}{by}: {review}", flush=True)


def _player_of(record: dict[str, Any]) -> dict[str, Any]:
    agent = record.get("agent")
    if not isinstance(agent, str) or not agent.isprintable():
        return {}
    return {"agent": agent, "sees_stock": record.get("sees_stock") is True}

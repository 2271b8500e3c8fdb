"""`solitaire review`."""

import json
from typing import Annotated

import typer

import solitaire_env

from .options import AsJson, MaxSeconds, MaxStates
from .records import OnlyDeal, RecordFile, recorded_games


def command(
    file: RecordFile,
    deal: OnlyDeal = None,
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
    for recorded in list(recorded_games(file, deal)):  # all are checked before the slow part
        masked = bool(recorded.agent) if avoid_repeats is None else avoid_repeats
        review = solitaire_env.review(recorded.game, max_seconds, max_states, avoid_repeats=masked)
        if as_json:
            print(json.dumps(recorded.to_dict() | review.to_dict()), flush=True)
        else:
            print(f"{recorded.title()}: {review}", flush=True)

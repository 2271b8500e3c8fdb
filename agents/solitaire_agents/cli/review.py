"""`solitaire review`, and what `solitaire analyse` shares with it."""

import json
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import solitaire_env
from solitaire_env import Game, SolitaireError
from solitaire_env.formats.records import placed_records
from solitaire_env.support.files import error_context

from ..evaluation.text import labelled
from .options import AsJson, MaxSeconds, MaxStates, search_limits

RecordFile = Annotated[
    Path, typer.Argument(metavar="RECORD", help="A file of records; - is standard input.")
]
OnlyDeal = Annotated[
    int | None, typer.Option(metavar="N", help="Only the file's games of this deal.")
]


class RecordedGame(NamedTuple):
    """A game from a file, and the agent that its record names, if any."""

    game: Game
    agent: str | None
    sees_stock: bool

    def title(self) -> str:
        start = "from a position" if self.game.deal is None else f"deal {self.game.deal}"
        by = f", played by {labelled(self.agent, self.sees_stock)}" if self.agent else ""
        return f"{self.game.rules}, {start}{by}"

    def to_dict(self) -> dict[str, Any]:
        """The keys that begin a line of results: `format`, the rules, the start and the player."""
        about = self.game.to_record()
        del about["moves"]
        return about | ({"agent": self.agent, "sees_stock": self.sees_stock} if self.agent else {})


def recorded_games(file: Path, deal: int | None) -> list[RecordedGame]:
    """The file's games, or those of one deal. All are checked before the slow part begins."""
    games = []
    for place, record in placed_records(file):
        if deal is None or record.get("deal") == deal:
            with error_context(file), error_context(place):
                game = Game.from_record(record)
            agent = record.get("agent")
            named = isinstance(agent, str) and agent.isprintable()
            sees_stock = record.get("sees_stock") is True
            games.append(RecordedGame(game, agent if named else None, sees_stock))
    if not games:
        raise SolitaireError(f"{file} holds no record" + f" of deal {deal}" * (deal is not None))
    return games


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
    seconds, states = search_limits(max_seconds, max_states)
    for recorded in recorded_games(file, deal):
        masked = bool(recorded.agent) if avoid_repeats is None else avoid_repeats
        review = solitaire_env.review(recorded.game, seconds, states, avoid_repeats=masked)
        if as_json:
            print(json.dumps(recorded.to_dict() | review.to_dict()), flush=True)
        else:
            print(f"{recorded.title()}: {review}", flush=True)

"""The games of a file of records, as `play`, `replay`, `review` and `analyse` choose them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from solitaire_env import Game, SolitaireError
from solitaire_env.formats.records import placed_records
from solitaire_env.support.files import error_context

from ..evaluation.text import labelled
from .terminal import title_of

RecordFile = Annotated[
    Path, typer.Argument(metavar="RECORD", help="A file of records; - is standard input.")
]
RecordNumber = Annotated[
    int | None, typer.Option("--record", metavar="N", help="The file's Nth record, from 1.")
]
OnlyDeal = Annotated[
    int | None, typer.Option(metavar="N", help="Only the file's games of this deal.")
]


class RecordedGame(NamedTuple):
    """A game from a file, and the agent that its record names, if any."""

    game: Game
    agent: str | None
    sees_stock: bool
    records_in_file: int

    def title(self) -> str:
        by = f", played by {labelled(self.agent, self.sees_stock)}" if self.agent else ""
        return title_of(self.game) + by

    def to_dict(self) -> dict[str, Any]:
        """The keys that begin a line of results: `format`, the rules, the start and the player."""
        about = self.game.to_record()
        del about["moves"]
        return about | ({"agent": self.agent, "sees_stock": self.sees_stock} if self.agent else {})


def recorded_games(
    file: Path, deal: int | None, number: int | None = None
) -> Iterator[RecordedGame]:
    """The file's games that have this deal and this place. There is at least one."""
    records = list(placed_records(file))
    chosen = [
        (place, record)
        for at, (place, record) in enumerate(records, 1)
        if number in (None, at) and deal in (None, record.get("deal"))
    ]
    if not chosen:
        which = "" if number is None else f" {number}"
        of_deal = "" if deal is None else f" of deal {deal}"
        raise SolitaireError(f"{file} has no record{which}{of_deal}: it holds {len(records):,}")
    for place, record in chosen:
        with error_context(file), error_context(place):
            game = Game.from_record(record)
        agent, sees_stock = record.get("agent"), record.get("sees_stock") is True
        named = isinstance(agent, str) and agent.isprintable()
        yield RecordedGame(game, agent if named else None, sees_stock, len(records))

"""The options that choose a game: a deal, a board, or one record of a file."""

from pathlib import Path
from typing import Annotated

import typer

from solitaire_env import Game, Rules, SolitaireError
from solitaire_env.formats.boards import read_board
from solitaire_env.formats.records import placed_records
from solitaire_env.support.checks import whole_number
from solitaire_env.support.files import error_context

Deal = Annotated[int | None, typer.Option(metavar="N", help="A deal's number.")]
Board = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A text board or a JSON position; - is standard input."),
]
RecordNumber = Annotated[
    int | None, typer.Option("--record", metavar="N", help="The file's Nth record, from 1.")
]


def start_game(rules: Rules, deal: int | None, board: Path | None) -> Game:
    if board is not None and deal is None:
        return Game.from_position(rules, read_board(rules, board))
    if deal is not None and board is None:
        return Game.from_deal(rules, deal)
    raise SolitaireError("give either --deal N or --board FILE")


def recorded_game(file: Path, number: int | None, deal: int | None) -> tuple[Game, int]:
    """The first game of a file that has this place and deal, and how many records the file has."""
    if number is not None:
        whole_number("--record", number, 1)
    game, count = None, 0
    for count, (place, record) in enumerate(placed_records(file), 1):
        if game is None and number in (None, count) and deal in (None, record.get("deal")):
            with error_context(file), error_context(place):
                game = Game.from_record(record)
    if game is None:
        wanted = f" {number}" * (number is not None) + f" of deal {deal}" * (deal is not None)
        raise SolitaireError(
            f"{file} has no record{wanted}" + f": it holds {count:,}" * (count > 0)
        )
    return game, count

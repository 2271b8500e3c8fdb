"""`solitaire show`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from solitaire_env import SolitaireError
from solitaire_env.support.files import atomic_write, check_writable

from .options import AsJson, Board, Deal, GameName, RuleChanges, rules_from, start_game
from .terminal import print_board


def command(
    game: GameName,
    deal: Deal = None,
    board: Board = None,
    rule: RuleChanges = None,
    as_json: AsJson = False,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw it, as a .png or an .svg.")
    ] = None,
) -> None:
    """Print a deal or a board, stock and all, in a form that --board reads."""
    shown = start_game(rules_from(game, rule), deal, board)
    if picture is not None:
        kind = picture.suffix.lower()
        if kind not in (".png", ".svg"):
            raise SolitaireError(f"--picture takes a .png or an .svg file, not {picture}")
        check_writable(picture)
        with atomic_write(picture) as file:
            file.write(shown._repr_png_() if kind == ".png" else shown._repr_svg_().encode())
    if as_json:
        print(json.dumps(shown.position()))
    else:
        print_board(shown.to_text())

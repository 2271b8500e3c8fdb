"""`solitaire replay`."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import solitaire_env
from solitaire_env import Game, SolitaireError
from solitaire_env.game import rewound

from .options import AsJson
from .records import OnlyDeal, RecordFile, RecordNumber, recorded_games
from .running import check_outputs, note
from .terminal import print_board, standing_of, title_of


def command(
    file: RecordFile,
    number: RecordNumber = None,
    deal: OnlyDeal = None,
    at: Annotated[
        int | None,
        typer.Option(metavar="N", help="Only the position after N moves; -1 is the last."),
    ] = None,
    as_json: AsJson = False,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a GIF instead of printing.")
    ] = None,
    fps: Annotated[
        float | None,
        typer.Option(
            metavar="N", help="Moves a second, in a GIF or the terminal.", show_default="4 in a GIF"
        ),
    ] = None,
    width: Annotated[int | None, typer.Option(metavar="PIXELS", help="The GIF's width.")] = None,
) -> None:
    """Print a recorded game move by move, or save it as a GIF."""
    if fps is not None and not 0.1 <= fps <= 50:
        raise SolitaireError(f"--fps must be from 0.1 to 50, not {fps:g}")
    if gif is None and width is not None:
        raise SolitaireError("--width is a GIF's: give --gif FILE too")
    if gif is not None and (as_json or at is not None):
        raise SolitaireError("--gif shows the whole game, and goes with neither --at nor --json")
    if gif is not None and gif.resolve() == file.resolve():
        raise SolitaireError(f"--gif would replace the record, {file}")
    check_outputs(gif)
    game, _, _, count = next(recorded_games(file, deal, number))
    steps = range(len(game.history) + 1)
    if at is not None:
        if not -len(steps) <= at < len(steps):
            raise SolitaireError(f"--at is {at}, and the game has {steps[-1]:,} moves")
        steps = range(steps[at], steps[at] + 1)
    if count > 1 and number is None and deal is None:
        note(f"this is the first of {count:,} records; --record or --deal picks another")

    if gif is not None:
        solitaire_env.save_gif(game, gif, fps=fps or 4, width=width)
        print(f"Wrote {gif}: {title_of(game)}. {standing_of(game)}")
    elif as_json:
        tokens = [None, *map(str, game.history)]
        for step in steps:
            position = rewound(game, step).position()
            print(json.dumps({"moves": step, "move": tokens[step], "position": position}))
    else:
        _print_steps(game, steps, fps)


def _print_steps(game: Game, steps: range, fps: float | None) -> None:
    title, total = title_of(game), len(game.history)
    for step in steps:
        if fps and sys.stdout.isatty():
            time.sleep(0 if step == steps[0] else 1 / fps)
            Console().clear()
        print(f"{title}: {f'move {step} of {total}' if step else 'the start'}")
        print_board(str(rewound(game, step)))
        print(flush=True)
    print(standing_of(rewound(game, steps[-1])))

"""`solitaire analyse`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..figures import check_plot_path
from ..search.analysis import analyse, check_rules
from .options import AsJson
from .records import OnlyDeal, RecordFile, recorded_games
from .running import check_outputs, note


def command(
    file: RecordFile,
    deal: OnlyDeal = None,
    as_json: AsJson = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw one game's curve, as .png, .svg or .pdf."),
    ] = None,
) -> None:
    """Estimate the chance of a win through each Marie Rose game, and find its mistakes."""
    if plot is not None:
        check_plot_path(plot)
        check_outputs(plot)
    games = list(recorded_games(file, deal))
    if plot is not None and len(games) > 1:
        note(f"--plot takes the first of {len(games):,} games; --deal picks another")
        games = games[:1]
    for recorded in games:
        check_rules(recorded.game.rules)

    for recorded in games:
        analysis = analyse(recorded.game)
        if plot is not None:
            analysis.plot(plot)
        if as_json:
            results = {key: getattr(analysis, key) for key in ("rows", "mistakes", "fingerprint")}
            print(json.dumps(recorded.to_dict() | results), flush=True)
        else:
            print(f"{recorded.title()}:\n{analysis}", flush=True)

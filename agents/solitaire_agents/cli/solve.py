"""`solitaire solve`."""

import contextlib
import json
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from solitaire_env import Game, SolitaireError
from solitaire_env.deals import check_deal
from solitaire_env.formats.boards import read_board
from solitaire_env.formats.records import write_records

from ..jobs.solving.lines import Limits, solve_game
from ..jobs.solving.ranges import SolveJob
from ..parallel.chunks import distinct_deals
from . import running
from .limits import MaxSeconds, MaxStates, memory_size, search_limits
from .options import AsJson, GameName, RuleChanges, rules_from

_SAW_STOCK = "The solver saw the stock, which a player cannot."


def command(
    game: GameName,
    deal: Annotated[int | None, typer.Option(metavar="N", help="One deal.")] = None,
    deals: Annotated[str | None, typer.Option(metavar="A:B", help=running.DEALS_HELP)] = None,
    board: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A text board or a JSON position; - is standard input."),
    ] = None,
    rule: RuleChanges = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep a line of JSON a deal, and resume from the file."),
    ] = None,
    max_seconds: MaxSeconds = None,
    max_states: MaxStates = None,
    max_memory: Annotated[str, typer.Option(metavar="SIZE", help="For each worker.")] = "1GB",
    workers: running.Workers = None,
    ray: running.RayAddress = None,
) -> None:
    """Find a win, or prove that there is none, for a deal, a board or a range of deals."""
    rules = rules_from(game, rule)
    if sum(given is not None for given in (deal, deals, board)) != 1:
        raise SolitaireError("give one of --deal N, --deals A:B and --board FILE")
    limits = Limits(*search_limits(max_seconds, max_states), memory_size(max_memory))
    running.check_outputs(out)

    if board is not None:
        if ray is not None:
            raise SolitaireError("--ray spreads deals; a board is solved on this machine")
        if out is not None and out.exists():
            raise SolitaireError(f"{out} exists, and a board's solution needs a file of its own")
        line = solve_game(Game.from_position(rules, read_board(rules, board)), limits)
        try:
            if out is not None:
                write_records(out, line)
        finally:
            print(json.dumps(line) if as_json else _describe(f"{rules}, {board}", line))
        return

    numbers = distinct_deals([check_deal(deal)] if deals is None else deals)
    shown = running.on_terminal() and deals is not None
    job = SolveJob(rules, numbers, limits, out, workers, ray, shown)
    tally = job.tally
    # Ray prints its notices on standard output. On a terminal, the bar keeps lines above itself.
    stdout = None if sys.stdout.isatty() else sys.stdout
    try:
        with (
            running.others_aside() if stdout else contextlib.nullcontext(),
            contextlib.closing(job.lines()) as lines,
        ):
            for line in lines:
                if as_json:
                    print(json.dumps(line), file=stdout, flush=True)
                elif deals is None:
                    print(_describe(f"{rules}, deal {deal}", line), file=stdout)
    except KeyboardInterrupt:
        done = f"{len(tally):,} of {len(numbers):,} deals"
        running.note(f"stopped after {done}; {running.how_to_resume(out)}")
        raise
    finally:
        if len(tally) and deals is not None and not as_json:
            part = f" (only {len(tally):,} of them)" if len(tally) < len(numbers) else ""
            print(f"{job.title}{part}: {tally}" + f"\n{_SAW_STOCK}" * tally.saw_stock)


def _describe(title: str, line: dict[str, Any]) -> str:
    states, moves = f"{line.get('states', 0):,} positions", line.get("moves", [])
    if line["verdict"] == "winnable":
        parts = [f"{title}: winnable in {len(moves):,} moves (searched {states})"]
        parts += textwrap.wrap(" ".join(moves), 80, break_on_hyphens=False)
    elif line["verdict"] == "unwinnable":
        parts = [f"{title}: unwinnable (proved by searching {states})"]
    else:
        parts = [
            f"{title}: unknown (gave up after {states})",
            "A larger --max-seconds, --max-states or --max-memory may decide it.",
        ]
    return "\n".join(parts + [_SAW_STOCK] * bool(line.get("saw_stock")))

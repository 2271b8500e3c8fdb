"""`solitaire solve`."""

import contextlib
import json
import statistics
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from solitaire_env import Rules, SolitaireError, write_records
from solitaire_env.deals import check_deal
from solitaire_env.solver.searcher import Limits

from ..evaluation.statistics import wilson_interval
from ..evaluation.text import deals_title, duration, percent_span
from ..jobs.chunks import distinct_deals
from ..solving import solution_lines, solve_game, verdict_counts
from ..storage.results import Entry
from . import running
from .options import (
    AsJson,
    Board,
    Deal,
    GameName,
    MaxSeconds,
    MaxStates,
    RuleChanges,
    memory_size,
    rules_from,
    start_game,
)

_SAW_STOCK = "The solver saw the stock, which a player cannot."


def command(
    game: GameName,
    deal: Deal = None,
    deals: Annotated[str | None, typer.Option(metavar="A:B", help=running.DEALS_HELP)] = None,
    board: Board = None,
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
    limits = Limits(max_seconds, max_states, memory_size(max_memory))
    running.check_outputs(out)

    if board is not None:
        if ray is not None:
            raise SolitaireError("--ray spreads deals; a board is solved on this machine")
        if out is not None and out.exists():
            raise SolitaireError(f"{out} exists, and a board's solution needs a file of its own")
        solved = solve_game(start_game(rules, None, board), limits)
        try:
            if out is not None:
                write_records(out, solved)
        finally:
            print(json.dumps(solved) if as_json else _describe(f"{rules}, {board}", solved))
        return

    numbers = distinct_deals([check_deal(deal)] if deals is None else deals)
    shown, results = sys.stderr.isatty() and deals is not None, list[tuple[str, int, float]]()
    lines = solution_lines(rules, numbers, limits, out, workers, ray, shown)
    # Ray prints its notices on standard output. On a terminal, the bar keeps lines above itself.
    stdout = None if sys.stdout.isatty() else sys.stdout
    try:
        with (
            running.stdout_to_stderr() if stdout else contextlib.nullcontext(),
            contextlib.closing(lines),
        ):
            for line in lines:
                moves, seconds = len(line.get("moves") or ()), line.get("seconds") or 0
                results.append((line["verdict"], moves, seconds))
                if as_json:
                    print(json.dumps(line), file=stdout, flush=True)
                elif deals is None:
                    print(_describe(f"{rules}, deal {deal}", line), file=stdout)
    except KeyboardInterrupt:
        done = f"{len(results):,} of {len(numbers):,} deals"
        advice = "the same command resumes" if out else "--out FILE would let it resume"
        running.note(f"stopped after {done}; {advice}")
        raise
    finally:
        if results and deals is not None and not as_json:
            part = f" (only {len(results):,} of them)" if len(results) < len(numbers) else ""
            print(f"{deals_title(rules, numbers)}{part}: {_summary(rules, results)}")


def _describe(title: str, line: Entry) -> str:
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
    return "\n".join([*parts, _SAW_STOCK] if line.get("saw_stock") else parts)


def _summary(rules: Rules, results: list[tuple[str, int, float]]) -> str:
    """Of a range of deals, from each one's verdict, number of moves and seconds."""
    deals, counts = len(results), Counter(verdict for verdict, _, _ in results)
    fewest, most = (
        f"{wins / deals:.1%} (95% interval {percent_span(*wilson_interval(wins, deals))})"
        for wins in (counts["winnable"], counts["winnable"] + counts["unknown"])
    )
    winnable = f"at least {fewest}, at most {most}" if counts["unknown"] else fewest
    lines = [verdict_counts(counts), f"Winnable: {winnable}"]
    if lengths := [moves for verdict, moves, _ in results if verdict == "winnable"]:
        lines.append(f"Median solution: {statistics.median(lengths):g} moves")
    lines.append(f"CPU a deal: {duration(statistics.fmean(seconds for _, _, seconds in results))}")
    return "\n".join([*lines, _SAW_STOCK] if rules.stock_size else lines)

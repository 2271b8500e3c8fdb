"""Solving many deals. Each answer is a line of JSON, which is also a record of the solution."""

import contextlib
import dataclasses
import functools
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import solitaire_env
from solitaire_env import FormatError, Game, Move, Rules, RulesError, SolitaireError, Solution
from solitaire_env.deals import DealsLike, check_deal
from solitaire_env.formats.records import RECORD_FORMAT
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.searcher import DEFAULT_MEMORY, Limits
from solitaire_env.support.checks import one_of
from solitaire_env.support.files import PathLike, check_version, error_context, is_stream
from solitaire_env.support.progress import progress_bar

from .jobs.chunks import check_workers, distinct_deals, in_order, map_deals
from .jobs.interrupts import uninterrupted
from .storage.results import Entry, ResultFile

_VERDICTS = ("winnable", "unwinnable", "unknown")
_NOT_OURS = "`solitaire solve` did not write this: choose another --out"


def solve_deals(
    rules: RulesLike,
    deals: DealsLike,
    *,
    max_seconds: float | None = None,
    max_states: int | None = None,
    max_memory: int = DEFAULT_MEMORY,
    out: PathLike | None = None,
    workers: int | None = 1,
    ray: str | None = None,
    progress: bool = False,
) -> dict[int, Solution]:
    """Solve each deal, as `solitaire solve` does, and return the solutions in the deals' order.

    - `max_seconds`, `max_states` and `max_memory` (in bytes): the limits of `solve`, for each deal.
    - `out`: a file that gets a line of JSON a deal. Deals that it holds are not solved again,
      except unknown ones if a limit is now larger.
    - `workers` (None for every core) and `ray` (a cluster's address): where the work runs.
    - `progress`: show a bar on standard error.
    """
    limits = Limits(max_seconds, max_states, max_memory)
    path, numbers = None if out is None else Path(out).expanduser(), distinct_deals(deals)
    lines = solution_lines(as_rules(rules), numbers, limits, path, workers, ray, progress)
    with contextlib.closing(lines):
        solutions = {line["deal"]: _solution(line) for line in lines}
    return {deal: solutions[deal] for deal in numbers}


def solve_game(game: Game, limits: Limits) -> dict[str, Any]:
    _load_kernels(game.rules)
    began = time.process_time()
    solution = solitaire_env.solve(game, **dataclasses.asdict(limits))
    seconds = time.process_time() - began
    start = game.to_record()
    del start["moves"]
    return {
        **start,
        "verdict": str(solution.verdict),
        "states": int(solution.states),
        "seconds": round(seconds, 6),
        "saw_stock": bool(solution.saw_stock),
        **dataclasses.asdict(limits),
        "moves": [str(move) for move in solution.moves],
    }


def solution_lines(
    rules: Rules,
    deals: Sequence[int],
    limits: Limits,
    out: Path | None,
    workers: int | None,
    ray: str | None,
    progress: bool,
) -> Generator[Entry, None, None]:
    """A line for each deal: first those that `out` holds, then the rest, as they are added."""
    workers, file = check_workers(workers), None if out is None else ResultFile(out)
    with contextlib.ExitStack() as stack:
        stored: dict[int, dict[str, Any]] = {}
        if file is not None:
            stack.enter_context(file.writing())
            if is_stream(file.path):
                raise SolitaireError(f"{out} is not a regular file, so a run could not resume")
            entries = file.read()
            with error_context(file.path):
                stored = _lines_by_deal(entries, rules)
            for deal in deals:
                if deal in stored and _may_decide(limits, stored[deal]):
                    del stored[deal]
            file.stored = list(stored.values())
        show = stack.enter_context(progress_bar(str(rules), len(deals), shown=progress))
        kept = [stored[deal] for deal in deals if deal in stored]
        verdicts = Counter(line["verdict"] for line in kept)
        yield from kept
        missing = {deal: place for place, deal in enumerate(deals) if deal not in stored}
        work = functools.partial(_solve_chunk, rules, limits)
        solved = map_deals(work, list(missing), workers=workers, ray=ray)

        def saved() -> Iterator[tuple[int, Entry]]:
            for deal, line in stack.enter_context(contextlib.closing(solved)):
                if file is not None:
                    with uninterrupted():
                        file.add(line, missing[deal])
                verdicts[line["verdict"]] += 1
                show(verdicts.total(), verdict_counts(verdicts))
                yield deal, line

        yield from in_order(saved(), missing)


def verdict_counts(verdicts: Counter[str]) -> str:
    return ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in _VERDICTS)


def _may_decide(limits: Limits, line: Entry) -> bool:
    """Whether a stored verdict is unknown, and one of these limits lets the search go further."""
    for name, ours in dataclasses.asdict(limits).items():
        theirs = line.get(name)
        if isinstance(theirs, int | float) and (ours is None or ours > theirs):
            return line["verdict"] == "unknown"
    return False


def _lines_by_deal(entries: Iterable[dict[str, Any]], rules: Rules) -> dict[int, dict[str, Any]]:
    lines: dict[int, dict[str, Any]] = {}
    for line in entries:
        if not {"rules", "deal", "verdict"} <= line.keys():
            raise FormatError(_NOT_OURS)
        check_version("a verdict", line.get("format"), RECORD_FORMAT)
        if (stored := as_rules(line["rules"])) != rules:
            raise RulesError(f"this file is of {stored}, not {rules}: choose another --out")
        deal = check_deal(line["deal"])
        verdict = one_of(f"the verdict of deal {deal}", line["verdict"], _VERDICTS, FormatError)
        # Files from several machines may be joined. A decided deal then outranks an unknown one.
        earlier = lines[deal]["verdict"] if deal in lines else "unknown"
        if earlier == "unknown":
            lines[deal] = line
        elif verdict not in (earlier, "unknown"):
            raise FormatError(f"deal {deal} is {earlier} on one line, and {verdict} on another")
    return lines


def _solution(line: Entry) -> Solution:
    moves = [Move.parse(token) for token in line.get("moves", ())]
    return Solution(line["verdict"], moves, line.get("states", 0), line.get("saw_stock") is True)


def _solve_chunk(rules: Rules, limits: Limits, deals: Sequence[int]) -> Iterator[tuple[int, Entry]]:
    return ((deal, solve_game(Game.from_deal(rules, deal), limits)) for deal in deals)


@functools.cache
def _load_kernels(rules: Rules) -> None:
    """Loading or compiling them must not use up the first deal's time."""
    nearly_won = rules.replace(head_start=rules.cards - 2)
    solitaire_env.solve(Game.from_deal(nearly_won, 0), max_states=1000)

"""Solving many deals."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import Rules, Solution
from solitaire_env.deals import DealsLike
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import DEFAULT_MEMORY
from solitaire_env.support.files import PathLike, check_writable

from ...evaluation.text import deals_title
from ...parallel.chunks import check_workers, distinct_deals, in_order, map_chunks
from ...parallel.progress import progress_bar
from .journal import Journal
from .lines import Limits, solution_of, solve_chunk
from .tally import Tally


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
    limits = Limits.checked(max_seconds, max_states, max_memory)
    path = None if out is None else Path(out).expanduser()
    job = SolveJob(as_rules(rules), distinct_deals(deals), limits, path, workers, ray, progress)
    with contextlib.closing(job.lines()) as lines:
        solutions = {line["deal"]: solution_of(line) for line in lines}
    return {deal: solutions[deal] for deal in job.deals}


@dataclasses.dataclass(frozen=True)
class SolveJob:
    """One run over deals. However it stops, `tally` counts the lines that it gave."""

    rules: Rules
    deals: Sequence[int]
    limits: Limits
    out: Path | None
    workers: int | None
    ray: str | None
    progress: bool
    tally: Tally = dataclasses.field(default_factory=Tally)

    @property
    def title(self) -> str:
        return deals_title(self.rules, self.deals)

    def lines(self) -> Generator[dict[str, Any], None, None]:
        """A line for each deal: first those that `out` holds, then the rest, as they are added."""
        with (
            progress_bar(self.title, len(self.deals), shown=self.progress) as show,
            contextlib.closing(self._stored_then_new()) as lines,
        ):
            for line in lines:
                self.tally.add(line)
                show(len(self.tally), self.tally.counts())
                yield line

    def _stored_then_new(self) -> Generator[dict[str, Any], None, None]:
        deals, workers = self.deals, check_workers(self.workers)
        with contextlib.ExitStack() as stack:
            journal = None
            if self.out is not None:
                check_writable(self.out)
                journal = stack.enter_context(contextlib.closing(Journal(self.out, self.rules)))
                doubtful = []
                for deal in filter(journal.lines.__contains__, deals):
                    line = json.loads(journal.lines[deal])
                    if line["verdict"] == "unknown" and self.limits.exceed(line):
                        doubtful.append(deal)
                    else:
                        yield line
                journal.forget(doubtful)
                deals = [deal for deal in deals if deal not in journal.lines]
            if not deals:
                return
            work = functools.partial(solve_chunk, self.rules, self.limits)
            chunks = map_chunks(work, deals, workers=workers, ray=self.ray)
            for line in in_order(stack.enter_context(contextlib.closing(chunks))):
                if journal is not None:
                    journal.add(line)
                yield line

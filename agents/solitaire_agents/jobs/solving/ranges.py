"""Solving many deals."""

import contextlib
import functools
import json
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import Rules

from ...parallel.chunks import check_workers, in_order, map_chunks
from .journal import Journal
from .lines import Limits, solve_deals


def solve_range(
    rules: Rules,
    deals: Sequence[int],
    limits: Limits,
    out: Path | None,
    workers: int | None,
    ray: str | None,
) -> Generator[dict[str, Any], None, None]:
    """A line for each deal: first those that `out` holds, then the rest, as they are added to it.

    A stored "unknown" is solved again if the limits are now larger.
    """
    workers = check_workers(workers)
    with contextlib.ExitStack() as stack:
        journal = None
        if out is not None:
            journal = stack.enter_context(contextlib.closing(Journal(out, rules)))
            doubtful = []
            for deal in filter(journal.lines.__contains__, deals):
                line = json.loads(journal.lines[deal])
                if line["verdict"] == "unknown" and limits.exceed(line):
                    doubtful.append(deal)
                else:
                    yield line
            journal.forget(doubtful)
            deals = [deal for deal in deals if deal not in journal.lines]
        if not deals:
            return
        work = functools.partial(solve_deals, rules, limits)
        chunks = map_chunks(work, deals, workers=workers, ray=ray)
        for line in in_order(stack.enter_context(contextlib.closing(chunks))):
            if journal is not None:
                journal.add(line)
            yield line

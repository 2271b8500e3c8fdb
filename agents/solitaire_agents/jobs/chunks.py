"""Cuts deals into chunks, keeps a pool busy with them, and shows how far it has come."""

import contextlib
import math
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

from loky import cpu_count
from rich import progress
from rich.console import Console

from solitaire_env import SolitaireError
from solitaire_env.deals import DealsLike, as_deals
from solitaire_env.support.checks import whole_number

from .cluster import Cluster
from .pools import NotPortableError, Pool, Processes, Threads, Work

T = TypeVar("T")

MAX_DEALS = 10_000_000
MAX_WORKERS = 1024
# Long enough to hide the cost of sending a chunk, short enough for progress and for little to be
# lost with one.
_CHUNK_SECONDS = 0.3
_LARGEST_CHUNK = 256


def map_chunks(
    work: Callable[[Sequence[int]], T],
    deals: Sequence[int],
    *,
    workers: int | None = 1,
    ray: str | None = None,
    chunk_size: int | None = None,
    threads: bool = False,
) -> Generator[tuple[int, T], None, None]:
    """Each chunk's offset in `deals` and what `work` made of it, as they finish.

    Every deal is in exactly one chunk. `workers=None` means every core. Without a `chunk_size`,
    chunks are sized by how long earlier ones took. The workers are processes unless `threads` is
    set, and closing the generator stops them.
    """
    given = done = 0
    seconds = 0.0

    def next_chunk(slots: int) -> tuple[int, Sequence[int], float]:
        nonlocal given
        if chunk_size is None:
            size = min(_paced(done, seconds), math.ceil((len(deals) - given) / slots))
        else:
            size = min(chunk_size, math.ceil(len(deals) / slots))
        offset, given = given, given + size
        return offset, deals[offset:given], time.monotonic()

    if (pool := _open_pool(work, min(check_workers(workers), len(deals)), ray, threads)) is None:
        while given < len(deals):
            offset, chunk, began = next_chunk(1)
            result = work(chunk)
            done, seconds = done + len(chunk), seconds + time.monotonic() - began
            yield offset, result
        return

    out: dict[Future[T], tuple[int, Sequence[int], float]] = {}

    def fill(pool: Pool) -> None:
        while given < len(deals) and len(out) < (slots := pool.slots()):
            offset, chunk, began = next_chunk(slots)
            out[pool.submit(chunk)] = offset, chunk, began

    with contextlib.closing(pool):
        fill(pool)
        while out:
            # Without a timeout, the wait would ignore Ctrl-C on Windows.
            finished = wait(out, 0.25, FIRST_COMPLETED).done
            for future in sorted(finished, key=lambda each: each.exception() is not None):
                result = pool.result(future, [deal for _, part, _ in out.values() for deal in part])
                offset, chunk, began = out.pop(future)
                done, seconds = done + len(chunk), seconds + time.monotonic() - began
                fill(pool)  # first, so that no worker waits while the caller writes
                yield offset, result


def in_order(chunks: Iterable[tuple[int, Sequence[T]]]) -> Iterator[T]:
    """The items of chunks that hold an item a deal, in the order of the deals."""
    early: dict[int, Sequence[T]] = {}
    due = 0
    for offset, items in chunks:
        early[offset] = items
        while due in early:
            ready = early.pop(due)
            due += len(ready)
            yield from ready


def distinct_deals(deals: DealsLike) -> Sequence[int]:
    numbers = as_deals(deals)
    if len(numbers) > MAX_DEALS:
        raise SolitaireError(f"a run takes at most {MAX_DEALS:,} deals, not {len(numbers):,}")
    if not isinstance(numbers, range):
        seen = set()
        for deal in numbers:
            if deal in seen:
                raise SolitaireError(f"deal {deal} is listed twice, and would count as two games")
            seen.add(deal)
    return numbers


def check_workers(workers: object) -> int:
    return cpu_count() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)


def _paced(done: int, seconds: float) -> int:
    # Never more than has been seen: a few quick deals say little about the rest.
    return max(1, min(done, _LARGEST_CHUNK, int(_CHUNK_SECONDS * done / max(seconds, 1e-9))))


def _open_pool(work: Work, count: int, ray: str | None, threads: bool) -> Pool | None:
    """None stands for the calling thread."""
    if ray is not None:
        return Cluster(work, ray)
    if count > 1:
        try:
            return (Threads if threads else Processes)(work, count)
        except NotPortableError as error:
            warnings.warn(
                f"using one process, as the player cannot be sent to others ({error})", stacklevel=2
            )
    return None


@contextlib.contextmanager
def progress_bar(title: str, total: int, *, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Gives a function that takes the number of deals done, and a note to show beside it."""
    console = Console(stderr=True)
    if not shown or not (console.is_terminal or console.is_jupyter):  # a log would get blank lines
        yield lambda done, note: None
        return

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        # Lines for the terminal go above the bar; those for a file or a pipe are left alone.
        redirect_stdout=sys.stdout.isatty(),
    )
    with bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda done, note: bar.update(task, completed=done, note=note)

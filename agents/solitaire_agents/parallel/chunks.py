"""Cuts deals into chunks, and keeps a pool busy with them."""

import contextlib
import math
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeVar

from loky import cpu_count

from solitaire_env import SolitaireError
from solitaire_env.deals import DealsLike, as_deals
from solitaire_env.support.checks import whole_number

from .local import Processes, ThisProcess
from .pool import NotPortableError, Pool, Work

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
) -> Generator[tuple[int, T], None, None]:
    """Each chunk's offset in `deals` and what `work` made of it, as they finish.

    Every deal is in exactly one chunk. `workers=None` means every core. Without a `chunk_size`,
    chunks are sized by how long earlier ones took. Closing the generator stops the workers.
    """
    with contextlib.closing(_open_pool(work, len(deals), workers, ray)) as pool:
        out: dict[int, tuple[int, float]] = {}
        given = done = 0
        seconds = 0.0

        def hand_out() -> None:
            nonlocal given
            slots = pool.slots()
            while given < len(deals) and len(out) < slots:
                if chunk_size is None:
                    size = min(_paced(done, seconds), math.ceil((len(deals) - given) / slots))
                else:
                    size = min(chunk_size, math.ceil(len(deals) / slots))
                chunk = deals[given : given + size]
                out[given] = len(chunk), time.monotonic()
                pool.submit(given, chunk)
                given += len(chunk)

        hand_out()
        while out:
            offset, result = pool.collect()
            size, began = out.pop(offset)
            done += size
            seconds += time.monotonic() - began
            hand_out()  # first, so that no worker waits while the caller writes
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


def _open_pool(work: Work, deals: int, workers: int | None, ray: str | None) -> Pool:
    count = min(check_workers(workers), deals)
    if ray is not None:
        from .cluster import Cluster

        return Cluster(work, ray)
    if count > 1:
        try:
            return Processes(work, count)
        except NotPortableError as error:
            warnings.warn(
                f"using one process, as the player cannot be sent to others ({error})", stacklevel=2
            )
    return ThisProcess(work)

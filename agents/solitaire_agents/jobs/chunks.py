"""Shares deals out among workers."""

import contextlib
import math
import multiprocessing.pool
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from loky import cpu_count

from solitaire_env import SolitaireError
from solitaire_env.deals import DealsLike, as_deals
from solitaire_env.support.checks import whole_number

from .cluster import on_cluster
from .processes import in_processes
from .sending import NotPortableError, Parcel

T = TypeVar("T")
#: Gives each deal with its result, in any order.
Work: TypeAlias = Callable[[Sequence[int]], Iterable[tuple[int, Any]]]

MAX_DEALS = 10_000_000
MAX_WORKERS = 1024
_LARGEST_CHUNK = 32


def map_deals(
    work: Work,
    deals: Sequence[int],
    *,
    workers: int | None = 1,
    ray: str | None = None,
    batch_size: int | None = None,
    threads: bool = False,
    importable: Mapping[str, str] | None = None,
) -> Generator[tuple[int, Any], None, None]:
    """Each deal with what `work` made of it, once, as soon as it is finished.

    `workers=None` means every core, and closing the generator stops the workers. They are processes
    unless `threads` is set, for work that waits on a server. An error then stops no other deal that
    has begun, since what the server answered may have been paid for. `importable` is as in
    `Parcel`.
    """
    given = 0

    def next_chunk(slots: int) -> Sequence[int]:
        nonlocal given
        if batch_size:
            size = min(batch_size, math.ceil(len(deals) / slots))
        else:  # chunks shrink towards the end, so that the workers finish together
            size = min(1 if threads else _LARGEST_CHUNK, 1 + (len(deals) - given) // (4 * slots))
        given += size
        return deals[given - size : given]

    count, done = min(check_workers(workers), len(deals)), set()
    if ray is not None and deals:
        try:
            parcel = Parcel(work, importable or {})
            yield from on_cluster(parcel, next_chunk, ray, finish_begun=threads)
        except NotPortableError as error:
            raise SolitaireError(
                f"the player cannot be sent to the cluster ({error}): install what it needs as a "
                "package on every node, or leave out --ray (ray=None)"
            ) from None
        return
    if count > 1 and threads:
        yield from _in_threads(work, deals, count)
        return
    if count > 1:
        try:
            results = in_processes(Parcel(work, importable or {}), next_chunk, count)
            with contextlib.closing(results):
                for deal, result in results:
                    done.add(deal)
                    yield deal, result
        except NotPortableError as error:
            warnings.warn(
                f"using one process, as the player cannot be sent to others ({error})", stacklevel=2
            )
            deals, given = [deal for deal in deals if deal not in done], 0
    while chunk := next_chunk(1):
        yield from work(chunk)


def _in_threads(work: Work, deals: Sequence[int], count: int) -> Iterator[tuple[int, Any]]:
    """A thread cannot be killed, so long work should end once its thread's `stopped` is set."""
    errors, stopped = list[BaseException](), threading.Event()

    def run(deal: int) -> list[tuple[int, Any]]:
        vars(threading.current_thread())["stopped"] = stopped
        try:
            return [] if errors else list(work([deal]))
        except BaseException as error:
            errors.append(error)
            return []

    # Its threads are daemons, unlike an executor's, so Ctrl-C waits for none of them.
    with multiprocessing.pool.ThreadPool(count) as pool:
        results = pool.imap_unordered(run, deals)
        try:
            while True:  # without a timeout, the wait would ignore Ctrl-C on Windows
                with contextlib.suppress(multiprocessing.TimeoutError):
                    yield from results.next(0.25)
        except StopIteration:
            if errors:
                raise errors[0] from None
        finally:
            stopped.set()


def in_order(results: Iterable[tuple[int, T]], deals: Iterable[int]) -> Iterator[T]:
    """The results in the order of the deals. Those that wait for an earlier one survive a stop."""
    early, order = dict[int, T](), iter(deals)
    due = next(order, None)
    try:
        for deal, result in results:
            early[deal] = result
            while due in early:
                yield early.pop(due)
                due = next(order, None)
    except (KeyboardInterrupt, SolitaireError):
        yield from (early[deal] for deal in order if deal in early)
        raise


def distinct_deals(deals: DealsLike) -> Sequence[int]:
    numbers = as_deals(deals)
    if len(numbers) > MAX_DEALS:
        raise SolitaireError(f"a run takes at most {MAX_DEALS:,} deals, not {len(numbers):,}")
    if not isinstance(numbers, range) and len(set(numbers)) < len(numbers):
        [(deal, _)] = Counter(numbers).most_common(1)
        raise SolitaireError(f"deal {deal} is listed twice, and would count as two games")
    return numbers


def check_workers(workers: object) -> int:
    return cpu_count() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)

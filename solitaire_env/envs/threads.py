"""Runs kernels side by side. Numba's own pool would disturb torch's and break forked children."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

MAX_THREADS = 256

T = TypeVar("T")


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process id, since threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="solitaire-env")


def in_parallel(work: Callable[[int, int, int], T], rows: int, parts: int) -> list[T]:
    """`work(part, first row, stop row)` for each part, the first in this thread."""
    if parts == 1:
        return [work(0, 0, rows)]
    spans = [(part, rows * part // parts, rows * (part + 1) // parts) for part in range(parts)]
    others = [_pool(os.getpid()).submit(work, *span) for span in spans[1:]]
    try:
        return [work(*spans[0]), *(other.result() for other in others)]
    except BaseException:
        wait(others)  # they write to the caller's arrays
        raise

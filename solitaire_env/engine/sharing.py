"""Shares a kernel's rows among threads. Numba's own pool would disturb torch's and break forks.

A step of a thousand rows takes little longer than waking a thread does. So the caller never waits
for a helper to start: each worker takes a few rows at a time, first from its own part and then
from the others'. A helper that runs out of rows spins for a moment, and is awake for the next call.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .jit import helper, inline
from .machine import atomic_add, atomic_read, i64
from .state import Array

MAX_THREADS = 256

_CORES = os.cpu_count() or 1
_CHUNK = 32
_SPINS = 500_000  # about a fifth of a millisecond
# A job is counters, spaced so that no two share a cache line: these two, then one for each part.
_APART = 16
_OPENED, _DONE, _PARTS = 0, _APART, 2 * _APART
_ALONE = np.zeros(0, np.int64)
_CALLS = np.zeros(_APART, np.int64)  # how many jobs have been opened, which helpers watch


def workers_for(threads: int) -> int:
    """More workers than cores would only wait for one another."""
    return min(threads, _CORES)


def share(work: Callable[..., None], workers: int, *arguments: Any) -> None:
    """Call `work(job, calls, worker, *arguments)`, a kernel that gets its rows from `next_rows`.

    Helpers touch a row only while the caller is inside the kernel, where no interrupt can land.
    """
    job = _ALONE
    if workers > 1:
        job = np.zeros(_PARTS + _APART * workers, np.int64)
        for worker in range(1, workers):
            _thread(os.getpid(), worker).submit(work, job, _CALLS, worker, *arguments)
    work(job, _CALLS, 0, *arguments)


@functools.cache
def _thread(process: int, worker: int) -> ThreadPoolExecutor:
    """One for each process id, since threads do not survive a fork."""
    return ThreadPoolExecutor(1, thread_name_prefix="solitaire-env")


@inline
def _soon_leaves(counters: Array, place: int, value: int) -> bool:
    spins = _SPINS
    while spins and atomic_read(counters, place) == value:
        spins -= 1
    return spins > 0


@helper
def next_rows(job: Array, calls: Array, worker: int, count: int, finished: int) -> tuple[int, int]:
    """The rows for a worker that has just `finished` so many. None once all `count` are taken."""
    if not len(job):
        return finished, count
    if finished:
        atomic_add(job, _DONE, finished)
    elif not worker:
        atomic_add(job, _OPENED, atomic_add(calls, 0, 1) + 1)
    elif not _soon_leaves(job, i64(_OPENED), i64(0)):
        return count, count
    workers = (len(job) - _PARTS) // _APART
    for turn in range(workers):
        part = (worker + turn) % workers
        first = count * part // workers + atomic_add(job, _PARTS + _APART * part, _CHUNK)
        stop = count * (part + 1) // workers
        if first < stop:
            return first, min(first + _CHUNK, stop)
    if worker:
        _soon_leaves(calls, i64(0), job[_OPENED])
    while not worker and atomic_read(job, _DONE) < count:
        pass
    return count, count

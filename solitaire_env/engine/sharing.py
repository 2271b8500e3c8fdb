"""Shares a kernel's rows among threads. Numba's own pool would disturb torch's and break forks.

A step of a thousand rows takes little longer than waking a thread does. So the caller never waits
for a helper to start: each worker takes a few rows at a time, first from its own part and then
from the others'. A helper that runs out of rows spins for a moment, and is awake for the next call.
"""

import atexit
import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types

from .jit import helper
from .machine import atomic_add, atomic_read, i64
from .state import Array

MAX_THREADS = 256

_CORES = os.cpu_count() or 1
_CHUNK = 32
# A worker that waits reads a counter so many times between offers of its core to other threads.
_READS = 10_000
_PATIENCE = 40  # offers before a helper goes to sleep: about a fifth of a millisecond
# A job is counters, spaced so that no two share a cache line: these two, then one for each part.
_APART = 16
_OPENED, _DONE, _PARTS = 0, _APART, 2 * _APART
_ALONE = np.zeros(0, np.int64)
_CALLS = np.zeros(_APART, np.int64)  # how many jobs have been opened, which helpers watch

_yield_core = types.ExternalFunction("solitaire_yield_core", types.int32())
_LIBRARY, _YIELD = ("kernel32", "SwitchToThread") if os.name == "nt" else (None, "sched_yield")
add_symbol(_yield_core.symbol, ctypes.cast(ctypes.CDLL(_LIBRARY)[_YIELD], ctypes.c_void_p).value)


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
            task = functools.partial(work, job, _CALLS, worker, *arguments)
            _inbox(os.getpid(), worker).put(task)
    work(job, _CALLS, 0, *arguments)


@functools.cache
def _inbox(process: int, worker: int) -> SimpleQueue[Any]:
    """A helper for each process id, since threads do not survive a fork.

    Not an executor's: Ctrl-C in the middle of its `submit` can leave a lock held for good.
    """
    inbox: SimpleQueue[Any] = SimpleQueue()

    def serve() -> None:
        while task := inbox.get():
            with contextlib.suppress(Exception):  # the caller makes the same call, and reports it
                task()
            del task

    thread = threading.Thread(target=serve, name="solitaire-env", daemon=True)
    thread.start()
    atexit.register(thread.join)
    atexit.register(inbox.put, None)
    return inbox


@helper
def _spin_until_changed(counters: Array, place: int, value: int) -> bool:
    for _ in range(_PATIENCE):
        for _ in range(_READS):
            if atomic_read(counters, place) != value:
                return True
        _yield_core()
    return False


@helper
def next_rows(job: Array, calls: Array, worker: int, count: int, finished: int) -> tuple[int, int]:
    """The rows for a worker that has just `finished` so many. None once all `count` are taken."""
    if not len(job):
        return finished, count
    if finished:
        atomic_add(job, _DONE, finished)
    elif not worker:
        atomic_add(job, _OPENED, atomic_add(calls, 0, 1) + 1)
    elif not _spin_until_changed(job, i64(_OPENED), i64(0)):
        return count, count
    workers = (len(job) - _PARTS) // _APART
    for turn in range(workers):
        part = (worker + turn) % workers
        first = count * part // workers + atomic_add(job, _PARTS + _APART * part, _CHUNK)
        stop = count * (part + 1) // workers
        if first < stop:
            return first, min(first + _CHUNK, stop)
    if worker:
        _spin_until_changed(calls, i64(0), job[_OPENED])
        return count, count
    done = atomic_read(job, _DONE)
    while done < count:
        _spin_until_changed(job, i64(_DONE), done)
        done = atomic_read(job, _DONE)
    return count, count

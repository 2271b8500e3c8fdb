"""Pools on this machine: the calling process, or loky's workers.

Those are new interpreters, so they need no `__main__` guard in the caller's script, inherit no
threads or locks, and can be given their own thread settings.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from multiprocessing.connection import Connection
from typing import Any

import loky

from .interrupts import STOP_SIGNALS
from .pool import NotPortableError, Work, WorkerLostError, pack, run_packed

# Each worker has one core, so its numerical libraries must not start a thread for every core.
_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",  # what a player prints would be lost when its worker is killed
    "PYTHONSAFEPATH": "1",
}


class ThisProcess:
    def __init__(self, work: Work) -> None:
        self._work = work

    def slots(self) -> int:
        return 1

    def submit(self, offset: int, deals: Sequence[int]) -> None:
        self._offset, self._deals = offset, deals

    def collect(self) -> tuple[int, Any]:
        return self._offset, self._work(self._deals)

    def close(self) -> None:
        pass


class Processes:
    def __init__(self, work: Work, count: int) -> None:
        if multiprocessing.current_process().daemon:
            raise NotPortableError("this is a daemon process, which may start no others")
        self._payload, self._count = pack(work), count
        self._out: dict[Future[Any], tuple[int, Sequence[int]]] = {}
        self._lifeline = multiprocessing.Pipe(duplex=False)
        self._executor = loky.ProcessPoolExecutor(
            count, initializer=_prepare_worker, initargs=self._lifeline[:1], env=_ENVIRONMENT
        )
        try:
            self._executor.submit(run_packed, self._payload, ()).result()
        except BaseException as error:
            self.close()
            if isinstance(error, BrokenExecutor):
                raise NotPortableError("a worker ended as it started") from error
            raise

    def slots(self) -> int:
        return self._count

    def submit(self, offset: int, deals: Sequence[int]) -> None:
        try:
            future = self._executor.submit(run_packed, self._payload, deals)
        except BrokenExecutor as error:  # it is reported once the finished chunks are collected
            future = Future()
            future.set_exception(error)
        self._out[future] = offset, deals

    def collect(self) -> tuple[int, Any]:
        # Without a timeout, the wait would ignore Ctrl-C on Windows.
        while not (done := wait(self._out, 0.25, FIRST_COMPLETED).done):
            pass
        future = min(done, key=lambda each: each.exception() is not None)
        if isinstance(error := future.exception(), BrokenExecutor):
            deals = [deal for _, chunk in self._out.values() for deal in chunk]
            raise WorkerLostError.during(deals, "it crashed, or ran out of memory") from error
        return self._out.pop(future)[0], future.result()

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()


def _prepare_worker(lifeline: Connection) -> None:
    """Leave signals and standard output to the parent, and end when the parent does."""
    for number in (signal.SIGINT, *STOP_SIGNALS):
        signal.signal(number, signal.SIG_IGN)
    os.dup2(2, 1)

    def follow_parent() -> None:
        try:
            lifeline.recv()  # nothing is sent, but the pipe closes however the parent ends
        finally:
            os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()

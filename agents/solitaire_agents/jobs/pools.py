"""Where chunks of deals run on this machine: the calling thread, other threads, or processes."""

import functools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from multiprocessing.connection import Connection
from typing import Any, Protocol, TypeAlias

import cloudpickle
import loky

from solitaire_env import SolitaireError

from .interrupts import STOP_SIGNALS

Work: TypeAlias = Callable[[Sequence[int]], Any]

# Each worker has one core, so its numerical libraries must not start a thread for every core.
_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",  # what a player prints would be lost when its worker is killed
    "PYTHONSAFEPATH": "1",
}


class Pool(Protocol):
    def slots(self) -> int:
        """How many chunks may be out at once."""

    def submit(self, deals: Sequence[int]) -> Future[Any]:
        """Start the work on a chunk."""

    def result(self, future: Future[Any], deals: Sequence[int]) -> Any:
        """What a finished chunk gave. `deals` are all those that are out, for a lost worker."""

    def close(self) -> None:
        """Stop at once, whatever is still out."""


class NotPortableError(SolitaireError):
    """The work cannot be rebuilt in another process."""


class WorkerLostError(SolitaireError):
    """A worker ended without an answer."""

    @classmethod
    def during(cls, deals: Sequence[int], cause: str) -> "WorkerLostError":
        low, high = min(deals), max(deals)
        where = f"deal {low}" if low == high else f"one of the deals from {low} to {high}"
        return cls(f"a worker died on {where} ({cause})")


def pack(work: Work) -> bytes:
    try:
        return cloudpickle.dumps(work)
    except Exception as error:  # an object's own pickling hooks may raise anything
        raise NotPortableError(f"{type(error).__name__}: {error}") from error


def unpack(payload: bytes) -> Work:
    try:
        return cloudpickle.loads(payload)
    except Exception as error:
        raise NotPortableError(f"{type(error).__name__}: {error}") from error


_unpacked = functools.lru_cache(maxsize=1)(unpack)


def run_packed(payload: bytes, deals: Sequence[int]) -> Any:
    """Run a chunk in a worker, which unpacks the work only once. No deals means only unpack it."""
    work = _unpacked(payload)
    return work(deals) if deals else None


_this_thread = threading.local()


def raise_if_cancelled() -> None:
    """A thread cannot be killed, so long work calls this to end once its pool is closed."""
    if getattr(_this_thread, "pool", None) and _this_thread.pool.closed:
        raise CancelledError


class Threads:
    """For work that waits on other machines. They are daemons, so Ctrl-C waits for none of them."""

    def __init__(self, work: Work, count: int) -> None:
        self._work, self._count, self.closed = work, count, False

    def slots(self) -> int:
        return self._count

    def submit(self, deals: Sequence[int]) -> Future[Any]:
        future: Future[Any] = Future()

        def run() -> None:
            _this_thread.pool = self
            try:
                future.set_result(self._work(deals))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future

    def result(self, future: Future[Any], deals: Sequence[int]) -> Any:
        return future.result()

    def close(self) -> None:
        self.closed = True


class Processes:
    """loky's workers are new interpreters: they need no `__main__` guard, and inherit no locks."""

    def __init__(self, work: Work, count: int) -> None:
        if multiprocessing.current_process().daemon:
            raise NotPortableError("this is a daemon process, which may start no others")
        self._payload, self._count = pack(work), count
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

    def submit(self, deals: Sequence[int]) -> Future[Any]:
        try:
            return self._executor.submit(run_packed, self._payload, deals)
        except BrokenExecutor as error:  # it is reported once the finished chunks are collected
            future: Future[Any] = Future()
            future.set_exception(error)
            return future

    def result(self, future: Future[Any], deals: Sequence[int]) -> Any:
        try:
            return future.result()
        except BrokenExecutor as error:
            raise WorkerLostError.during(deals, "it crashed, or ran out of memory") from error

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()


def _prepare_worker(lifeline: Connection) -> None:
    """Leave signals and standard output to the parent, and end when the parent does."""
    for number in (signal.SIGINT, *STOP_SIGNALS):
        # The processes that a player starts would inherit SIG_IGN, and could then not be ended.
        if (usual := signal.getsignal(number)) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(after_in_child=functools.partial(signal.signal, number, usual))
    os.dup2(2, 1)

    def follow_parent() -> None:
        try:
            lifeline.recv()  # nothing is sent, but the pipe closes however the parent ends
        finally:
            os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()

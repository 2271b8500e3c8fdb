"""Workers on this machine. Each sends back every result as it comes.

The executors of joblib and loky answer only once a task is over, so a stop would lose the finished
games of a slow batch. loky's processes need no `__main__` guard, and inherit no locks.
"""

import contextlib
import functools
import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from multiprocessing.connection import wait
from typing import Any, TypeAlias

from loky.backend import get_context
from loky.backend.utils import kill_process_tree

from solitaire_env import SolitaireError

from .interrupts import STOP_SIGNALS
from .sending import NotPortableError, Parcel

#: The next deals to run, given how many workers there are. It is empty once all are given out.
NextChunk: TypeAlias = Callable[[int], Sequence[int]]

# Each worker has one core, so its numerical libraries must not start a thread for every core.
_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",  # what a player prints would be lost when its worker is killed
    "PYTHONSAFEPATH": "1",
}


class WorkerLostError(SolitaireError):
    """A worker ended without an answer."""

    @classmethod
    def during(cls, deals: Iterable[int], cause: str) -> "WorkerLostError":
        low, high = min(deals), max(deals)
        where = f"deal {low}" if low == high else f"one of the deals from {low} to {high}"
        return cls(f"a worker died on {where} ({cause})")


def in_processes(parcel: Parcel, next_chunk: NextChunk, count: int) -> Generator[Any, None, None]:
    if multiprocessing.current_process().daemon:
        raise NotPortableError("this is a daemon process, which may start no others")
    context = get_context("loky")
    processes, unfinished = {}, dict[Any, set[int]]()
    try:
        for _ in range(count):
            pipe, theirs = context.Pipe()
            with theirs:
                process = context.Process(target=_serve, args=(theirs,), env=_ENVIRONMENT)
                process.start()
            processes[pipe], unfinished[pipe] = process, set()
        while unfinished:
            # Without a timeout, the wait would ignore Ctrl-C on Windows.
            for pipe in wait(list(unfinished), 0.25):
                match _receive(pipe, unfinished[pipe]):
                    case "started":
                        _send(pipe, parcel)
                    case "idle" if chunk := next_chunk(count):
                        unfinished[pipe] = set(chunk)
                        _send(pipe, chunk)
                    case "idle":
                        del unfinished[pipe]
                    case deal, result:
                        unfinished[pipe].discard(deal)
                        yield deal, result
                    case error:
                        raise error
    finally:
        for pipe, process in processes.items():
            kill_process_tree(process)
            pipe.close()


def _send(pipe: Any, message: Any) -> None:
    with contextlib.suppress(OSError):  # the worker has died, as `_receive` will report
        pipe.send(message)


def _receive(pipe: Any, unfinished: set[int]) -> Any:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        if not unfinished:
            raise NotPortableError("a worker ended as it started") from None
        raise WorkerLostError.during(unfinished, "it crashed, or ran out of memory") from None


def _serve(pipe: Any) -> None:
    """Leave signals and standard output to the parent, and end when the parent does."""
    for number in (signal.SIGINT, *STOP_SIGNALS):
        # The processes that a player starts would inherit SIG_IGN, and could then not be ended.
        if (usual := signal.getsignal(number)) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(after_in_child=functools.partial(signal.signal, number, usual))
    os.dup2(2, 1)
    inbox = queue.SimpleQueue[Any]()

    def listen() -> None:
        try:
            while True:
                inbox.put(pipe.recv())
        finally:  # the pipe closes however the parent ends
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        pipe.send("started")
        parcel = inbox.get()
        while True:
            pipe.send("idle")
            for result in parcel.run(inbox.get()):
                pipe.send(result)
    except BrokenPipeError:
        pass
    except (Exception, KeyboardInterrupt) as error:
        pipe.send(error)

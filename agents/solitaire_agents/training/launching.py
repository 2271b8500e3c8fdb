"""Starts the processes of a run on this machine, or joins those that `torchrun` started.

Run as a module, it is one of the workers that `train(workers=N)` starts.
"""

import contextlib
import datetime
import functools
import os
import pickle
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator

import torch.distributed as dist

from ..algorithms.workers import Workers
from ..jobs.processes import WorkerLostError
from ..jobs.sending import STARTED, Parcel, unchanged_modules
from .hardware import memory_errors_explained
from .learner import follow

_INTERFACE = "GLOO_SOCKET_IFNAME"
# A process that ends is noticed at once, so this need only end the wait for one that hangs.
_PATIENCE = datetime.timedelta(days=1)


@functools.cache
def _torchrun_store() -> tuple[dist.Store, int, int]:
    return next(dist.rendezvous("env://", timeout=_PATIENCE))


def torchrun_workers() -> contextlib.AbstractContextManager[Workers]:
    """This process's place among those that `torchrun` started."""
    return _group(*_torchrun_store())


@contextlib.contextmanager
def local_workers(size: int) -> Iterator[Workers]:
    """Be the first of `size` processes. The others end with the block, or with this process."""
    if size == 1:
        yield Workers()
        return
    with contextlib.ExitStack() as stack:
        # They meet through a file, so the only sockets are Gloo's, on the loopback interface.
        path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "store")
        store = dist.FileStore(path)
        parcel = Parcel(lambda workers: [follow(workers)], unchanged_modules(STARTED))  # type: ignore[func-returns-value]
        store.set("work", pickle.dumps(parcel))  # type: ignore[arg-type]
        stack.enter_context(_on_loopback())
        workers = [stack.enter_context(_worker(path, rank, size)) for rank in range(1, size)]
        yield stack.enter_context(_group(store, 0, size, functools.partial(_how_ended, workers)))


@contextlib.contextmanager
def _group(
    store: dist.Store, rank: int, size: int, how_ended: Callable[[float], str] = lambda seconds: ""
) -> Iterator[Workers]:
    """A process that fails leaves its reason in the store, for the others to report."""
    store.set_timeout(_PATIENCE)
    store = dist.PrefixStore(_new_prefix(store, rank, size, how_ended), store)

    def why_stopped() -> str:
        with contextlib.suppress(dist.DistError):  # the store may have gone with its process
            if store.check(["failure"]):
                return store.get("failure").decode()
        return how_ended(2)

    workers = Workers(dist.ProcessGroupGloo(store, rank, size, _PATIENCE), why_stopped)
    try:
        with memory_errors_explained():
            yield workers
    except Exception as error:
        if not isinstance(error, WorkerLostError):
            store.set("failure", f"worker {rank} failed with {type(error).__name__}: {error}")
        raise
    finally:
        workers.group = None  # which closes its connections, so that no process waits for this one


def _new_prefix(store: dist.Store, rank: int, size: int, how_ended: Callable[[float], str]) -> str:
    """Agree on keys that no group has used. torchrun's store keeps those of every earlier group.

    Each process asks under a random name, so it cannot take an answer that was left for another.
    """
    name = secrets.token_hex(8)
    if rank:
        store.set(f"asker {rank}", name)
        prefix = store.get(name).decode()
        store.set(f"{prefix} told to {rank}", "")
        return prefix
    for other in range(1, size):
        while not store.check([f"{name} told to {other}"]):
            if cause := how_ended(0):
                raise WorkerLostError(cause)
            if store.check([f"asker {other}"]):
                store.set(store.get(f"asker {other}").decode(), name)
            time.sleep(0.01)
    return name


def _how_ended(workers: list[subprocess.Popen[bytes]], seconds: float) -> str:
    """What became of the first worker to end, within some seconds. It is empty if none has."""
    deadline = time.monotonic() + seconds
    while not any(worker.poll() for worker in workers) and time.monotonic() < deadline:
        time.sleep(0.01)
    for rank, worker in enumerate(workers, 1):
        if worker.returncode == -signal.SIGKILL:
            return f"worker {rank} was killed, as happens when memory runs out: use fewer workers"
        if worker.returncode:
            return f"worker {rank} ended with the status {worker.returncode}"
    return ""


@contextlib.contextmanager
def _on_loopback() -> Iterator[None]:
    """By default Gloo listens on the address of the machine's name."""
    before = os.environ.get(_INTERFACE)
    os.environ[_INTERFACE] = socket.if_indextoname(1)
    try:
        yield
    finally:
        if before is None:
            del os.environ[_INTERFACE]
        else:
            os.environ[_INTERFACE] = before


@contextlib.contextmanager
def _worker(path: str, rank: int, size: int) -> Iterator[subprocess.Popen[bytes]]:
    # A new interpreter does not run the user's script again, as `multiprocessing` would. In a
    # session of its own it gets no Ctrl-C, which is for the first process to answer.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, path, str(rank), str(size)],
        stdin=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    ) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def _work(path: str, rank: int, size: int) -> None:
    def end_with_the_first_process() -> None:
        os.read(sys.stdin.fileno(), 1)  # nothing is ever written: this returns as the pipe closes
        os._exit(1)

    threading.Thread(target=end_with_the_first_process, daemon=True).start()
    store = dist.FileStore(path)
    # The first process reports any failure.
    with contextlib.suppress(Exception), _group(store, rank, size) as workers:
        list(pickle.loads(store.get("work")).run(workers))


if __name__ == "__main__":
    _work(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

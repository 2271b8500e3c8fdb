"""Starts the processes of a run on this machine, or joins those that `torchrun` started.

Run as a module, it is one of the workers that `train(workers=N)` starts.
"""

import contextlib
import datetime
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator

import torch.distributed as dist

from solitaire_env import SolitaireError

from ..algorithms.workers import Workers
from ..jobs.processes import WorkerLostError
from .learner import follow

_INTERFACE = "GLOO_SOCKET_IFNAME"
_PATIENCE = datetime.timedelta(minutes=30)


@contextlib.contextmanager
def torchrun_workers() -> Iterator[Workers]:
    """This process's place among those that `torchrun` started."""
    store, rank, size = next(dist.rendezvous("env://"))
    yield Workers(dist.ProcessGroupGloo(store, rank, size, _PATIENCE))


@contextlib.contextmanager
def local_workers(size: int) -> Iterator[Workers]:
    """Be the first of `size` processes. The others end with the block, or with this process."""
    if size == 1:
        yield Workers()
        return
    with contextlib.ExitStack() as stack:
        # They meet through a file, so the only sockets are Gloo's, on the loopback interface.
        path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "store")
        stack.enter_context(_on_loopback())
        workers = [stack.enter_context(_worker(path, rank, size)) for rank in range(1, size)]
        store = dist.FileStore(path)
        while not store.check([f"ready {rank}" for rank in range(1, size)]):
            if any(worker.poll() is not None for worker in workers):
                raise SolitaireError("a worker stopped before training began")
            time.sleep(0.05)
        yield Workers(dist.ProcessGroupGloo(store, 0, size, _PATIENCE))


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
    store.set(f"ready {rank}", "")
    with contextlib.suppress(WorkerLostError):  # the first process reports it
        follow(Workers(dist.ProcessGroupGloo(store, rank, size, _PATIENCE)))


if __name__ == "__main__":
    _work(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

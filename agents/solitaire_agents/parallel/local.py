"""Pools on this machine.

Workers are new interpreters, not `multiprocessing` children. So they need no `__main__` guard in
the caller's script, inherit no threads or locks, and can be given their own thread settings.
"""

import contextlib
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from .pool import ONE_THREAD, NotPortableError, Work, WorkerLostError, pack

Process: TypeAlias = "subprocess.Popen[bytes]"
_ENDED = object()


def usable_cores() -> int:
    """The cores that this process may use, within a container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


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
        payload = pack(work)
        self._answers: queue.SimpleQueue[tuple[Process, Any]] = queue.SimpleQueue()
        self._idle: list[Process] = []
        self._busy: dict[Process, tuple[int, Sequence[int]]] = {}
        self._processes: list[Process] = []
        try:
            for _ in range(count):
                self._start()
            for process in self._processes:
                _send(process, payload)
            for _ in range(count):
                process, answer = self._next_answer()
                if answer is _ENDED:
                    raise NotPortableError(f"a worker ended as it started ({_cause(process)})")
                self._idle.append(process)
        except BaseException:
            self.close()
            raise

    def slots(self) -> int:
        return len(self._processes)

    def submit(self, offset: int, deals: Sequence[int]) -> None:
        process = self._idle.pop()
        self._busy[process] = offset, deals
        _send(process, deals)

    def collect(self) -> tuple[int, Any]:
        process, answer = self._next_answer()
        while process not in self._busy:  # it died between chunks, which costs no deal
            self._idle.remove(process)
            self._processes.remove(process)
            _reap(process)
            process, answer = self._next_answer()
        offset, deals = self._busy.pop(process)
        if answer is _ENDED:
            raise WorkerLostError.during(deals, _cause(process))
        self._idle.append(process)
        return offset, answer

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            _reap(process)

    def _start(self) -> None:
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **ONE_THREAD, "PYTHONPATH": path},
            start_new_session=True,  # Ctrl-C reaches this process alone, which ends the workers
        )
        self._processes.append(process)
        threading.Thread(target=self._listen, args=(process,), daemon=True).start()

    def _listen(self, process: Process) -> None:
        assert process.stdout is not None
        with process.stdout, contextlib.suppress(Exception):  # a cut-off pickle raises anything
            while True:
                self._answers.put((process, pickle.load(process.stdout)))
        self._answers.put((process, _ENDED))

    def _next_answer(self) -> tuple[Process, Any]:
        while True:
            # Without a timeout, the wait would ignore Ctrl-C on Windows.
            with contextlib.suppress(queue.Empty):
                process, answer = self._answers.get(timeout=0.25)
                if isinstance(answer, Exception):
                    raise answer
                return process, answer


def _send(process: Process, request: object) -> None:
    assert process.stdin is not None
    with contextlib.suppress(OSError):  # its listener reports a worker that has died
        process.stdin.write(pickle.dumps(request))
        process.stdin.flush()


def _reap(process: Process) -> int:
    assert process.stdin is not None
    with contextlib.suppress(OSError):
        process.stdin.close()
    return process.wait()


def _cause(process: Process) -> str:
    status = _reap(process)
    if status == -9:
        return "killed, perhaps for want of memory"
    return f"signal {-status}" if status < 0 else f"exit status {status}"

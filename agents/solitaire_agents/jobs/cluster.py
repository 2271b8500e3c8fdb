"""Workers on an existing Ray cluster. Ray runs a chunk again if its node dies."""

import contextlib
import functools
import logging
import pickle
import socket
import threading
import time
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any

from solitaire_env import SolitaireError, __version__
from solitaire_env.support.checks import brief
from solitaire_env.support.extras import require_extra

from .interrupts import keeping_handlers
from .processes import NextChunk, WorkerLostError
from .sending import Parcel

_RETRIES = 5
_CONNECT_SECONDS = 10
_REPORT_SECONDS = 1
# The head is the one node that outlives the run.
_ON_THE_HEAD = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}


def on_cluster(
    parcel: Parcel, next_chunk: NextChunk, address: str, *, finish_begun: bool
) -> Iterator[tuple[int, Any]]:
    """A task returns its results, and while it runs also puts them in a queue every second."""
    require_extra("ray", "ray")
    import ray
    from ray.util.queue import Queue

    tasks, seen, errors = dict[Any, Sequence[int]](), set[int](), list[SolitaireError]()
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            _connect(address)
            stack.callback(ray.shutdown)
        stack.callback(lambda: [ray.cancel(task, force=True) for task in tasks])
        payload, early = ray.put(pickle.dumps(parcel)), Queue(actor_options=_ON_THE_HEAD)
        # With one CPU, Ray also gives the task's numerical libraries one thread.
        run, next_look = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run), 0.0
        while not errors or (finish_begun and tasks):
            results = []
            if time.monotonic() >= next_look:
                results = [each for part in early.get_nowait_batch(early.qsize()) for each in part]
                # Nodes come and go. A queued chunk for each CPU hides the network's delay, and
                # shows an autoscaler demand.
                slots = 2 * max(1, int(ray.cluster_resources().get("CPU", 0)))
                next_look = time.monotonic() + _REPORT_SECONDS
            while not errors and len(tasks) < slots and (chunk := next_chunk(slots)):
                tasks[run.remote(payload, __version__, chunk, early)] = chunk
            if not tasks:
                break
            for task in ray.wait(list(tasks), timeout=0.25)[0]:
                returned, failures = _answer(task, tasks.pop(task))
                results, errors = results + returned, errors + failures
            for deal, result in results:
                if deal not in seen:
                    seen.add(deal)
                    yield deal, result
    if errors:
        raise errors[0]


def _answer(task: Any, deals: Sequence[int]) -> tuple[list[Any], list[SolitaireError]]:
    import ray

    try:
        return ray.get(task)
    except ray.exceptions.RayTaskError as error:
        cause = "".join(str(error.cause).strip().splitlines()[-1:])
        problem = f"a Ray node could not run deal {deals[0]} ({cause})"
        return [], [SolitaireError(f"{problem}; every node needs solitaire-env installed")]
    except ray.exceptions.RayError as error:
        return [], [WorkerLostError.during(deals, f"Ray gave up: {type(error).__name__}")]


def _connect(address: str) -> None:
    import ray

    if address != "auto":
        _check_listening(address)
    try:
        with keeping_handlers():  # Ray's own would exit at once, and lose the finished deals
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = "".join(str(error).strip().splitlines()[:1])
        raise SolitaireError(f"cannot join the Ray cluster at {address}: {reason}") from error


def _check_listening(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes, or start a cluster of its own."""
    try:
        parts = urllib.parse.urlsplit(address if "://" in address else f"ray://{address}")
        host, port = (parts.hostname, parts.port) if parts.scheme == "ray" else (None, None)
    except (ValueError, TypeError):
        host = port = None
    if not host or not port:
        raise SolitaireError(
            f"a Ray address is HOST:PORT, ray://HOST:PORT or auto, not {brief(address)}"
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise SolitaireError(f"no Ray cluster answers at {address}: {error}") from None


@functools.lru_cache(maxsize=1)
def _parcel_in(payload: bytes, version: str) -> Parcel:
    if version != __version__:
        raise SolitaireError(f"a Ray node has solitaire-env {__version__}: install {version} there")
    return pickle.loads(payload)


def _run(
    payload: bytes, version: str, deals: Sequence[int], early: Any
) -> tuple[list[Any], list[SolitaireError]]:
    results, over = list[Any](), threading.Event()

    def report() -> None:
        sent = 0
        while not over.wait(_REPORT_SECONDS):
            if new := results[sent:]:
                early.put(new)
                sent += len(new)

    threading.Thread(target=report, daemon=True).start()
    try:
        for result in _parcel_in(payload, version).run(deals):
            results.append(result)
    except SolitaireError as error:
        return results, [error]
    finally:
        over.set()
    return results, []

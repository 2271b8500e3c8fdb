"""A pool on an existing Ray cluster. Ray runs a chunk again if its node dies."""

import logging
import socket
import time
import urllib.parse
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from solitaire_env import SolitaireError, __version__
from solitaire_env.support.checks import brief
from solitaire_env.support.extras import require_extra

from .interrupts import keeping_handlers
from .pools import NotPortableError, Work, WorkerLostError, pack, run_packed

_RETRIES = 5
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5


class Cluster:
    def __init__(self, work: Work, address: str) -> None:
        require_extra("ray", "ray")
        try:
            payload = pack(work)
        except NotPortableError as error:
            raise SolitaireError(f"the player cannot be sent to a cluster ({error})") from None
        import ray

        self._out: dict[Future[Any], tuple[Any, Sequence[int]]] = {}
        self._cpus, self._counted = 0, float("-inf")
        self._own_connection = not ray.is_initialized()
        if self._own_connection:
            _connect(address)
        self._payload = ray.put(payload)
        # With one CPU, Ray also gives the task's numerical libraries one thread.
        self._task = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run)

    def slots(self) -> int:
        import ray

        if time.monotonic() - self._counted > _RECOUNT_SECONDS:  # nodes come and go
            self._cpus = int(ray.cluster_resources().get("CPU", 0))
            self._counted = time.monotonic()
        # A queued chunk for each CPU hides the network's delay, and shows an autoscaler demand.
        return 2 * max(1, self._cpus)

    def submit(self, deals: Sequence[int]) -> Future[Any]:
        task = self._task.remote(self._payload, __version__, deals)
        future: Future[Any] = task.future()
        self._out[future] = task, deals
        return future

    def result(self, future: Future[Any], deals: Sequence[int]) -> Any:
        import ray

        task, deals = self._out.pop(future)  # Ray loses chunks one at a time
        try:
            answer = ray.get(task)
        except ray.exceptions.RayTaskError as error:
            cause = str(error.cause).strip().splitlines()[-1:]
            raise SolitaireError(
                f"a Ray node could not run deal {deals[0]} ({''.join(cause)}); "
                "every node needs solitaire-env installed"
            ) from error
        except ray.exceptions.RayError as error:
            raise WorkerLostError.during(deals, f"Ray gave up: {type(error).__name__}") from error
        if isinstance(answer, SolitaireError):
            raise answer
        return answer

    def close(self) -> None:
        import ray

        if self._own_connection:
            ray.shutdown()  # which ends the job's tasks
        else:
            for task, _ in self._out.values():
                ray.cancel(task, force=True)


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


def _run(payload: bytes, version: str, deals: Sequence[int]) -> Any:
    if version != __version__:
        return SolitaireError(f"a Ray node has solitaire-env {__version__}, and this is {version}")
    try:
        return run_packed(payload, deals)
    except NotPortableError as error:
        return SolitaireError(
            f"a Ray node cannot load the player ({error}); every node needs its code and libraries"
        )
    except SolitaireError as error:
        return error

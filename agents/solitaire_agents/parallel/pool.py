"""What the places that run chunks have in common."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import cloudpickle

from solitaire_env import SolitaireError

Work: TypeAlias = Callable[[Sequence[int]], Any]

#: Each worker has one core, so its numerical libraries must not start a thread for every core.
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Pool(Protocol):
    def slots(self) -> int:
        """How many chunks may be out at once."""

    def submit(self, offset: int, deals: Sequence[int]) -> None:
        """Hand out a chunk, which is known by its offset among all the deals."""

    def collect(self) -> tuple[int, Any]:
        """Wait for any chunk, and return its offset and its result."""

    def close(self) -> None:
        """Stop at once, whatever is still out."""


class NotPortableError(SolitaireError):
    """The work cannot be rebuilt in another process."""


class WorkerLostError(SolitaireError):
    """A worker ended without an answer."""

    @classmethod
    def during(cls, deals: Sequence[int], cause: str) -> "WorkerLostError":
        others = f" or one of the {len(deals) - 1:,} after it" if len(deals) > 1 else ""
        return cls(f"a worker died on deal {deals[0]}{others} ({cause})")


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

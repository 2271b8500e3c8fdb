"""What the places that run chunks have in common."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import cloudpickle

from solitaire_env import SolitaireError

Work: TypeAlias = Callable[[Sequence[int]], Any]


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

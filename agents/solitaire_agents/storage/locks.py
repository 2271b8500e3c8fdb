"""Keeps two processes from writing to one place. A lock ends with its process."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from solitaire_env import SolitaireError


@contextlib.contextmanager
def sole_writer(path: Path, refusal: str) -> Iterator[None]:
    """Hold a folder, or a file that need not exist. Raises `refusal` if another process holds it.

    The lock is a hidden file, in the folder or beside the file, so the file itself may be replaced.
    """
    import filelock

    path = path.resolve()
    marker = path / ".lock" if path.is_dir() else path.with_name(f".{path.name}.lock")
    try:
        held = filelock.FileLock(marker).acquire(blocking=False)
    except filelock.Timeout:
        raise SolitaireError(refusal) from None
    with held:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # on Windows filelock removes it, once it is closed
                marker.unlink()

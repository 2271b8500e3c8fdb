"""Keeps two processes from writing to one place. A lock ends with its process."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from solitaire_env import SolitaireError


@contextlib.contextmanager
def sole_writer(path: Path, refusal: str) -> Iterator[None]:
    """Hold a folder, or a file that need not exist. Raises `refusal` if another process holds it.

    The lock is a hidden file, in the folder or beside the file, so the file itself may be replaced.
    On a file system that has no locks, as on many clusters, the work goes on without one.
    """
    import filelock

    path = path.resolve()
    marker = path / ".lock" if path.is_dir() else path.with_name(f".{path.name}.lock")
    if not _has_locks(marker.parent):
        yield
        return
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


def _has_locks(folder: Path) -> bool:
    """Without them, filelock raises, or falls back on a file that a killed run leaves behind."""
    if sys.platform == "win32":
        return True
    import fcntl

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(prefix=".", dir=folder) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True

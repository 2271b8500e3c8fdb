"""Keeps two processes from writing to one place. A lock ends with its process."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from solitaire_env import SolitaireError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextlib.contextmanager
def sole_writer(path: Path, refusal: str) -> Iterator[None]:
    """Hold a folder, or a file that need not exist. Raises `refusal` if another process holds it.

    The lock is a hidden file, in the folder or beside the file, so the file itself may be replaced.
    On a file system that has no locks, as on many clusters, the work goes on without one.
    """
    import filelock

    path = path.resolve()
    marker = path / ".lock" if path.is_dir() else path.with_name(f".{path.name}.lock")
    # The soft kind of lock would outlive a killed run, and no other machine would ever clear it.
    lock = filelock.FileLock(marker, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SolitaireError(refusal) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # on Windows filelock removes it, once it is closed
            marker.unlink()
        lock.release()

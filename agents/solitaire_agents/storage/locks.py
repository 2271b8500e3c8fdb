"""Keeps two processes from writing to one place. A lock ends with its process."""

import contextlib
import sys
from pathlib import Path
from typing import BinaryIO

from solitaire_env import SolitaireError


def open_alone(path: Path, refusal: str) -> BinaryIO:
    """Open a file for appending, or raise `refusal` if another process has it open this way."""
    file = path.open("ab")
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
                raise SolitaireError(refusal) from None
    return file

"""Writing files so that a crash or a full disk leaves the last good one."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from .._checks import brief
from .._errors import FormatError

PathLike: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only if the block finishes. Makes missing folders."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        with open(path, "wb") as file:
            yield file
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def check_version(what: str, found: object, newest: int) -> int:
    """The `format` of a stored thing, if this release can read it."""
    if isinstance(found, bool) or not isinstance(found, int) or found < 1:
        raise FormatError(f"{what} needs a 'format' number such as {newest}, not {brief(found)}")
    if found > newest:
        raise FormatError(
            f"{what} has format {brief(found)}, and this release reads up to {newest}: "
            "upgrade solitaire-env"
        )
    return found

"""Reading text however it was saved, and writing so that a crash leaves the last good file."""

import contextlib
import math
import os
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from ..errors import FormatError, SolitaireError
from .checks import brief

__all__ = [
    "PathLike",
    "atomic_write",
    "blaming",
    "check_size",
    "check_version",
    "read_text",
    "write_text",
]

PathLike: TypeAlias = str | os.PathLike[str]

_ENCODINGS = ["utf_8", "utf_16", "utf_16_be", "utf_16_le", "utf_32", "cp1252", "latin_1"]
_CHUNK = 1 << 20


def read_text(path: PathLike, limit: int) -> str:
    """The text of a file of at most `limit` bytes, or of standard input for `-`."""
    with blaming(path):
        if os.fspath(path) == "-":
            return decode(_read_at_most(sys.stdin.buffer, limit))
        with open(path, "rb") as file:
            check_size(os.fstat(file.fileno()).st_size, limit)
            return decode(_read_at_most(file, limit))


def _read_at_most(file: BinaryIO, limit: int) -> bytearray:
    data = bytearray()
    while chunk := file.read(_CHUNK):  # a pipe has no size to check beforehand
        data += chunk
        check_size(len(data), limit)
    return data


def check_size(size: int, limit: int) -> None:
    """Refuse input of more than `limit` bytes."""
    if size > limit:
        raise FormatError(f"too large: the limit is {limit / 1e6:,g} MB")


def decode(data: bytes | bytearray) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, as `clean_text` leaves it."""
    from charset_normalizer import from_bytes

    # Its ranking expects prose, and takes suit signs for noise. Wrong readings dilute the spaces.
    readings = map(str, from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf))
    return clean_text(max(readings, key=lambda text: text.count(" ") / (len(text) or 1)))


def clean_text(text: str) -> str:
    """The text with every line ending a newline, and without the marks that editors add."""
    if "\0" in text:
        raise FormatError("this is not plain text: save it as UTF-8")
    # Files joined end to end have a byte-order mark at each seam, and DOS ends one with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextlib.contextmanager
def blaming(place: PathLike) -> Iterator[None]:
    """Put a file's name or a line's number in front of any of our errors."""
    try:
        yield
    except SolitaireError as error:
        name = "standard input" if place == "-" else os.fspath(place)
        raise type(error)(f"{name}: {error}") from None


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
    """Replace a file with this text as UTF-8, atomically."""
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

"""Reading text however it was saved, with errors that name the file."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO, TypeAlias

from ...errors import FormatError, SolitaireError
from ..checks import brief

PathLike: TypeAlias = str | os.PathLike[str]

_ENCODINGS = ["utf_8", "utf_16", "utf_16_be", "utf_16_le", "utf_32", "cp1252", "latin_1"]
_CHUNK = 1 << 20


def read_text(path: PathLike, limit: int) -> str:
    """The text of a file of at most `limit` bytes, or of standard input for `-`."""
    with error_context(path):
        if os.fspath(path) == "-":
            return decode(_read_at_most(sys.stdin.buffer, limit))
        with open(path, "rb") as file:
            check_size(os.fstat(file.fileno()).st_size, limit)
            return decode(_read_at_most(file, limit))


def _read_at_most(file: BinaryIO, limit: int) -> bytes:
    data = bytearray()
    while chunk := file.read(_CHUNK):  # a pipe has no size to check beforehand
        data += chunk
        check_size(len(data), limit)
    return bytes(data)


def check_size(size: int, limit: int) -> None:
    """Refuse input of more than `limit` bytes."""
    if size > limit:
        raise FormatError(f"too large: the limit is {limit / 1e6:,g} MB")


def decode(data: bytes) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, as `clean_text` leaves it."""
    from charset_normalizer import from_bytes

    # Its ranking expects prose, and takes suit signs for noise. Wrong readings dilute the blanks.
    readings = map(str, from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf))
    return clean_text(max(readings, key=lambda t: sum(map(t.count, " \t\r\n")) / (len(t) or 1)))


def clean_text(text: str) -> str:
    """The text with every line ending a newline, and without the marks that editors add."""
    if "\0" in text:
        raise FormatError("this is not plain text: save it as UTF-8")
    # Files joined end to end have a byte-order mark at each seam, and DOS ends one with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextlib.contextmanager
def error_context(place: PathLike) -> Iterator[None]:
    """Put a file's name or a line's number in front of any of our errors."""
    try:
        yield
    except SolitaireError as error:
        name = "standard input" if place == "-" else os.fspath(place)
        raise type(error)(f"{name}: {error}") from None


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

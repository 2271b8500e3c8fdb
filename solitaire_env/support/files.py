"""The files that users name: read however they were saved, and written atomically.

Every failure names its file.
"""

import contextlib
import errno
import math
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from ..errors import FormatError, SolitaireError
from .checks import brief

PathLike: TypeAlias = str | os.PathLike[str]

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NOT_TEXT = "this is not plain text in a known encoding: save it as UTF-8"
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
    """Text from UTF-8, Windows-1252, or UTF-16 or UTF-32 with its byte-order mark."""
    from charset_normalizer import from_bytes

    # With one byte to judge by and no threshold, it takes the first encoding that decodes. Left to
    # judge how much the text looks like prose, it takes suit signs for a wrong encoding.
    found = from_bytes(data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS)
    if (text := found.best()) is None:
        raise FormatError(_NOT_TEXT)
    return clean_text(str(text))


def clean_text(text: str) -> str:
    """The text with every line ending a newline, and without the marks that editors add."""
    if "\0" in text:
        raise FormatError(_NOT_TEXT)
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


@contextlib.contextmanager
def naming_failures(path: PathLike) -> Iterator[None]:
    """Give this file's name to an OSError that has none, such as a full disk's."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = os.fspath(path)
        raise


def check_writable(path: PathLike, *, folder: bool = False) -> None:
    """Raise now the OSError that writing this file, or into this folder, would raise later.

    It changes nothing. Missing folders pass if they could be made.
    """
    given = Path(path)
    with _as_failure_of(path):
        with contextlib.suppress(FileNotFoundError):
            given.stat()  # a name that is too long, a loop of links, a file in a folder's place
        if given.exists() and given.is_dir() != folder:
            raise _failure(errno.ENOTDIR if folder else errno.EISDIR)
        if given.exists() and not os.access(given, os.W_OK):
            raise _failure(errno.EACCES)
        if folder or not is_stream(given):
            target = given.resolve()
            nearest = next(filter(Path.is_dir, (target, *target.parents)))
            with tempfile.TemporaryFile(buffering=0, dir=nearest) as trial:
                trial.write(b"\n")  # only a real write shows a full disk


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only if the block finishes. Makes missing folders.

    After a power cut, `path` is the old file or the new one.
    """
    if is_stream(Path(path)):
        with naming_failures(path), open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    with _as_failure_of(path):
        with contextlib.suppress(FileExistsError):  # if it is a file, `open` says so more clearly
            target.parent.mkdir(parents=True)
        file = draft.open("xb")
    try:
        with naming_failures(path), file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with _as_failure_of(path):
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether this is a device or a pipe, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


@contextlib.contextmanager
def _as_failure_of(path: PathLike) -> Iterator[None]:
    """Name the file that the user knows, in place of a draft or a folder on the way to it."""
    try:
        yield
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def write_text(path: PathLike, text: str) -> None:
    """Replace a file with this text as UTF-8, atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())

"""Reading and writing the files that users name."""

from .reading import (
    PathLike,
    check_size,
    check_version,
    clean_text,
    decode,
    error_context,
    read_text,
)
from .writing import (
    FileInUseError,
    atomic_write,
    check_writable,
    naming_failures,
    warn_if_in_use,
    write_text,
)

__all__ = [
    "FileInUseError",
    "PathLike",
    "atomic_write",
    "check_size",
    "check_version",
    "check_writable",
    "clean_text",
    "decode",
    "error_context",
    "naming_failures",
    "read_text",
    "warn_if_in_use",
    "write_text",
]

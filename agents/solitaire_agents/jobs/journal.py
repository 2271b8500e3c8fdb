"""Files of results, an entry a line, from which `evaluate` and `solve` resume."""

import contextlib
import csv
import io
import itertools
import json
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from solitaire_env.formats.records import MAX_RECORD_BYTES
from solitaire_env.support.files import atomic_write, check_size, error_context, naming_failures

from ..storage.locks import sole_writer

Entry: TypeAlias = Mapping[str, Any]

# After a power cut, blocks that never reached the disk read as zeros. UTF-32 has three in a row.
_HOLE = re.compile(rb"\0{4,}")
# Where files were joined after a torn line, an object or a header begins in the middle of a line.
_OBJECT = re.compile(r'^\{|\{\s*"format"', re.MULTILINE)
_HEADER = r'"?format"?([,;\t])"?rules\b'


class Journal:
    """A file of entries. `form` is ".csv", ".json" (one array) or ".jsonl"."""

    def __init__(self, path: Path, form: str = ".jsonl") -> None:
        self.path, self._form = path, form

    @property
    def is_stream(self) -> bool:
        """Whether it is a pipe or a device, which cannot be read back or written twice."""
        return self.path.exists() and not self.path.is_file()

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Keep other runs from the file."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return sole_writer(self.path, f"another run is writing to {self.path}")

    def text(self) -> str:
        """What the file holds, if it exists.

        All that matters in it is ASCII. Dropping the bytes that UTF-16 and UTF-32 add reads every
        encoding alike, even where files in different ones were joined.
        """
        if not self.path.exists():
            return ""
        with error_context(self.path):
            check_size(self.path.stat().st_size, MAX_RECORD_BYTES)
        data = _HOLE.sub(b"\n", self.path.read_bytes()).translate(None, b"\0\xfe\xff\x1a")
        return re.sub("\r\n?", "\n", data.decode(errors="replace").replace("\ufeff", ""))

    def read(self) -> Iterator[dict[str, Any]]:
        """The entries that were written to their end. Anything else is passed over."""
        return (_csv_entries if self._form == ".csv" else _json_entries)(self.text())

    def append(self, entry: Entry) -> None:
        with naming_failures(self.path), self.path.open("ab") as file:
            file.write(encode([entry], ".jsonl"))

    def replace(self, entries: Sequence[Entry]) -> None:
        """Make these the entries. If the file holds anything else, it is backed up first."""
        replace_with_backup(self.path, encode(entries, self._form))


def replace_with_backup(path: Path, data: bytes) -> None:
    """Write a file. Unless every line of the old one is in the new, a copy of the old is kept."""
    # Where a file could not be replaced, `atomic_write` leaves the new version under this name.
    for old in filter(Path.is_file, (path, Path(f"{path.resolve()}.unsaved"))):
        new_lines = {b"", *(line.strip(b",\r") for line in data.split(b"\n"))}
        with old.open("rb") as file:
            if all(line.strip(b",\r\n") in new_lines for line in file):
                continue
            names = (f"{path}{f'.{n}' * (n > 1)}.bak" for n in itertools.count(1))
            backup = next(name for name in names if not Path(name).exists())
            file.seek(0)
            with atomic_write(backup) as copy:
                shutil.copyfileobj(file, copy)
        warnings.warn(f"{old} held more than this run writes: it is kept as {backup}", stacklevel=1)
    with atomic_write(path) as out:
        out.write(data)


def encode(entries: Sequence[Entry], form: str) -> bytes:
    if form == ".jsonl":
        return "".join(json.dumps(entry) + "\n" for entry in entries).encode()
    if form == ".json":
        return ("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n").encode()
    columns = list(dict.fromkeys(itertools.chain.from_iterable(entries)))
    writer = csv.writer(out := io.StringIO())
    writer.writerow(columns)
    writer.writerows([_cell(entry.get(column)) for column in columns] for entry in entries)
    text = out.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which trips other readers when not needed.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # a spreadsheet would run it as a formula
    return value


def _json_entries(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder()
    starts = [found.start() for found in _OBJECT.finditer(text)]
    for start, end in itertools.pairwise([*starts, len(text)]):
        with contextlib.suppress(ValueError, RecursionError):
            yield decoder.raw_decode(text[start:end])[0]


def _csv_entries(text: str) -> Iterator[dict[str, str]]:
    """Each line that has a cell for every column of the last header above it."""
    columns, separator = list[str](), ","
    for line in re.sub(_HEADER, lambda found: f"\n{found[0]}", text).split("\n"):
        if header := re.match(_HEADER, line):
            separator = header[1]
        try:
            cells = next(csv.reader([line], delimiter=separator))
        except csv.Error:
            continue
        if header:
            columns = cells
        elif cells and len(cells) == len(columns):
            yield dict(zip(columns, cells, strict=True))

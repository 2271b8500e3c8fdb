"""Files of results, an entry a line: the rows and records of `evaluate`, and `solve`'s verdicts."""

import contextlib
import csv
import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from solitaire_env import FormatError, SolitaireError
from solitaire_env.formats.json_text import json_values
from solitaire_env.formats.records import MAX_RECORD_BYTES
from solitaire_env.support.checks import brief
from solitaire_env.support.files import (
    PathLike,
    atomic_write,
    check_writable,
    error_context,
    is_stream,
    naming_failures,
    read_text,
)

from .locks import sole_writer
from .migrations import OLD_CHECKSUM_COLUMNS

Entry: TypeAlias = Mapping[str, Any]

_ARRAY_END = b"\n]\n"
_CHECKSUM = re.compile(r"none|[scw][0-9a-f]{12}")
_COUNTS = {"format", "deal", "cards_home", "moves", "illegal_actions", "seed", "max_episode_steps"}
_COUNTS |= {"prompt_version", "invalid_replies", "unanswered_replies", "retries"}
_COUNTS |= {"move_number", "winnable_after", "puzzle_version"}
_FLAGS = {"sees_stock", "won", "exact", "hindsight"}
# Users choose these, and a spreadsheet would run one that begins like a formula.
_NAMES = {"agent", "method", "model"}
_FORMULA = r"(?=\s*[-+=@])"


class ResultFile:
    """A file that gets each entry as it comes. `form` is ".csv", ".json" (an array) or ".jsonl"."""

    def __init__(self, path: PathLike, form: str = ".jsonl") -> None:
        self.path, self._form = Path(path).expanduser(), form
        #: The entries that it keeps. They are written again, with any changes, as a run ends.
        self.stored: list[dict[str, Any]] = []
        self._added: list[tuple[Any, Entry]] = []
        self._columns: list[str] | None = None  # until it is first written

    @property
    def holds_anything(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other runs from the file. However the block ends, put the new entries in order."""
        check_writable(self.path)
        with contextlib.ExitStack() as stack:
            if not is_stream(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(
                    sole_writer(self.path, f"another run is writing to {self.path}")
                )
            try:
                yield
            finally:
                if self.stored or self._added:
                    self._added.sort(key=lambda added: added[0])
                    self._write_all()

    def read(self) -> list[dict[str, Any]]:
        """A last line that a kill cut short is dropped, and other damage is refused."""
        text = read_text(self.path, MAX_RECORD_BYTES) if self.holds_anything else ""
        with error_context(self.path):
            entries = _csv_entries(text) if self._form == ".csv" else _json_entries(text)
        return [{key: _value(key, cell) for key, cell in entry.items()} for entry in entries]

    def add(self, entry: Entry, place: Any) -> None:
        """Write an entry now. The first replaces all but `stored`. `place` sorts the new ones."""
        self._added.append((place, entry))
        if is_stream(self.path):
            return
        if self._columns is None or (self._form == ".csv" and entry.keys() - self._columns):
            self._write_all()
            return
        with naming_failures(self.path), self.path.open("r+b") as file:
            file.seek(-len(_ARRAY_END) if self._form == ".json" else 0, os.SEEK_END)
            if self._form == ".csv":
                file.write(_csv_text([_cells(entry, self._columns)]).encode())
            else:
                line = json.dumps(entry).encode()
                file.write(b",\n" + line + _ARRAY_END if self._form == ".json" else line + b"\n")

    def _write_all(self) -> None:
        entries = [*self.stored, *(entry for _, entry in self._added)]
        write_entries(self.path, entries, self._form)
        self._columns = _columns_of(entries)


def rows_format(path: PathLike) -> str:
    """The file's kind, from its ending."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".json", ".jsonl"):
        raise SolitaireError(f"rows are saved as .csv, .json or .jsonl, and {path} is none of them")
    return suffix


def write_entries(path: PathLike, entries: Sequence[Entry], form: str) -> None:
    if form == ".csv":
        columns = _columns_of(entries)
        text = _csv_text([columns, *(_cells(entry, columns) for entry in entries)])
        # Excel reads UTF-8 only after a byte-order mark, which trips other readers when not needed.
        data = text.encode("ascii" if text.isascii() else "utf-8-sig")
    elif form == ".json":
        data = b"[\n" + ",\n".join(map(json.dumps, entries)).encode() + _ARRAY_END
    else:
        data = "".join(json.dumps(entry) + "\n" for entry in entries).encode()
    with atomic_write(path) as file:
        file.write(data)


def _cells(entry: Entry, columns: Sequence[str]) -> Iterator[Any]:
    for key in columns:
        value = entry.get(key)
        if key in _NAMES and value:
            value = re.sub(f"^{_FORMULA}", "'", value)
        yield int(value) if isinstance(value, bool) else value


def _value(key: str, cell: Any) -> Any:
    """What a cell or a JSON value stands for, however a spreadsheet or pandas has spelled it."""
    if isinstance(cell, list | dict):
        return cell
    if cell in (None, "") or cell != cell:  # NaN
        return None
    if key in _NAMES:
        return re.sub(f"^'{_FORMULA}", "", str(cell))
    if key in _COUNTS or key in _FLAGS:
        word = re.sub(r"[.,]0*$", "", str(cell).strip().lower())
        if key in _FLAGS:
            return {"1": True, "true": True, "0": False, "false": False}.get(word, cell)
        return int(word) if re.fullmatch("[0-9]{1,99}", word) else cell
    return str(cell).strip() if key in ("end", "move") else cell


def _columns_of(entries: Iterable[Entry]) -> list[str]:
    """A checksum goes last, so that a row that was cut short can be told from a whole one."""
    columns = dict.fromkeys(itertools.chain.from_iterable(entries))
    return sorted(columns, key=lambda column: column == "weights")


def _csv_text(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def _json_entries(text: str) -> list[dict[str, Any]]:
    whole, _, last = text.rstrip().rpartition("\n")
    unclosed = "\n]" if text.lstrip().startswith("[") and not last.endswith("]") else ""
    try:
        values = list(json_values(text + unclosed))
    except FormatError:
        if not '{"format"'.startswith(last[:9]):
            raise
        values = list(json_values(whole + "\n]" * whole.lstrip().startswith("[")))
    for line, value in values:
        if not isinstance(value, dict):
            raise FormatError(f"line {line}: {brief(value)} is not a result")
    entries = [value for _, value in values]
    if len(entries) == 1 and isinstance(labels := entries[0].get("format"), dict):
        # pandas's `to_json` gives each column by the rows' labels, unless it is told otherwise.
        columns = {key: column for key, column in entries[0].items() if isinstance(column, dict)}
        return [{key: column.get(row) for key, column in columns.items()} for row in labels]
    return entries


def _csv_entries(text: str) -> list[dict[str, Any]]:
    """Also as a spreadsheet saves them, and from files that were joined end to end."""
    csv.field_size_limit(MAX_RECORD_BYTES)  # release 0.2.0 could list many files in one cell
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise FormatError(f"line {reader.line_num}: {error}") from None
    columns, entries = list[str](), []
    for line, cells in rows:
        may_be_torn = line == reader.line_num and not text.endswith("\n")
        names = [cell.strip().lower().replace(" ", "_") for cell in cells]
        if "format" in names and (not columns or "deal" in names):
            columns = cells if "format" in cells else names
        elif not columns:
            if not (may_be_torn and "format".startswith(text)):
                raise FormatError(f"line {line} is not the header of a file of results")
        elif may_be_torn and _is_torn(cells, columns):
            break
        elif len(cells) != len(columns):
            raise FormatError(f"line {line} has {len(cells)} cells, and the header {len(columns)}")
        else:
            entries.append(dict(zip(columns, cells, strict=True)))
    return entries


def _is_torn(cells: Sequence[str], columns: Sequence[str]) -> bool:
    has_checksum = columns[-1] in ("weights", *OLD_CHECKSUM_COLUMNS)
    return len(cells) < len(columns) or (has_checksum and not _CHECKSUM.fullmatch(cells[-1]))

"""Files with a row a deal."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import SolitaireError
from solitaire_env.support.files import PathLike, write_text

_FORMULA_STARTS = ("=", "+", "-", "@")


def check_rows_path(path: PathLike) -> str:
    """The file's kind, from its ending."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".json", ".jsonl"):
        raise SolitaireError(f"rows are saved as .csv, .json or .jsonl, and {path} is none of them")
    return suffix


def save_rows(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    suffix = check_rows_path(path)
    if suffix == ".csv":
        text = _as_csv(rows)
    elif suffix == ".json":
        text = "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"
    else:
        text = "".join(json.dumps(row) + "\n" for row in rows)
    write_text(path, text)


def _as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerows(rows[:1])
    writer.writerows([_cell(value) for value in row.values()] for row in rows)
    text = out.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which trips other readers when not needed.
    return text if text.isascii() else "\ufeff" + text


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value  # a spreadsheet would run it
    return value

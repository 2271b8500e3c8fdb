"""Reading back our own result files, whatever a kill, a power cut or joining them has left."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_env.formats.records import MAX_RECORD_BYTES
from solitaire_env.support.files import check_size, error_context

# After a power cut, blocks that never reached the disk read as zeros. UTF-32 has three in a row.
_HOLE = re.compile(rb"\0{4,}")
_OBJECT = re.compile(r'\{\s*"format"')
_HEADER = r'"?format"?([,;\t])"?rules\b'


def read_damaged(path: Path, hole: str = "\n") -> str:
    """The text of a file, with `hole` for each stretch that was lost. No file is no text.

    All that matters in these files is ASCII. Dropping the bytes that UTF-16 and UTF-32 add to it
    reads every encoding alike, even where files in different ones were joined.
    """
    if not path.exists():
        return ""
    with error_context(path):
        check_size(path.stat().st_size, MAX_RECORD_BYTES)
    data = _HOLE.sub(hole.encode(), path.read_bytes()).translate(None, b"\0\xfe\xff\x1a")
    return re.sub("\r\n?", "\n", data.decode(errors="replace").replace("\ufeff", ""))


def whole_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each JSON object that begins with its format and was written to its end."""
    decoder = json.JSONDecoder()
    starts = [found.start() for found in _OBJECT.finditer(text)]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        try:
            yield decoder.raw_decode(text[start:end])[0]
        except (ValueError, RecursionError):
            continue


def whole_csv_rows(text: str) -> Iterator[dict[str, str]]:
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

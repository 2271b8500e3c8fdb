"""Records: a game's rules, start and moves as one JSON object."""

import functools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..deals import check_deal
from ..engine import board
from ..engine.state import Array
from ..errors import FormatError, IllegalMoveError
from ..moves import Move
from ..rules import Rules, as_rules
from ..support.checks import brief
from ..support.files import PathLike, atomic_write, check_version, error_context, read_text
from .json_text import json_values
from .positions import check_position
from .spelling import plain

RECORD_FORMAT = 1
MAX_RECORD_BYTES = 1_000_000_000


@runtime_checkable
class Recordable(Protocol):
    def to_record(self) -> dict[str, Any]: ...


def read_records(path: PathLike) -> list[dict[str, Any]]:
    """The records of a file, extra keys and all. Every move is checked against the rules.

    The file may hold one record a line, indented records, or a JSON array of them.
    """
    records = []
    for place, record in placed_records(path):
        with error_context(path), error_context(place):
            play_through(record)
        records.append(record)
    return records


def placed_records(path: PathLike) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record of a file with its place there. Their rules and moves are not yet checked."""
    text = read_text(path, MAX_RECORD_BYTES)
    with error_context(path):
        for number, (line, record) in enumerate(json_values(text), 1):
            place = f"line {line}" if line == number else f"line {line}, record {number}"
            with error_context(place):
                _check_shape(record)
            yield place, record


def write_records(
    path: PathLike,
    records: Recordable | Mapping[str, Any] | Iterable[Recordable | Mapping[str, Any]],
) -> None:
    """Write games or records, one a line. The file is replaced only if all of them are written."""
    if isinstance(records, Recordable | Mapping):
        records = [records]
    if isinstance(records, str | bytes) or not isinstance(records, Iterable):
        raise FormatError(
            f"write_records takes a path, then games or records, not {brief(records)}"
        )
    with atomic_write(path) as file:
        for number, item in enumerate(records, 1):
            with error_context(f"record {number}"):
                file.write(_line(item.to_record() if isinstance(item, Recordable) else item))


def play_through(record: Any) -> tuple[Rules, Array, int | None, list[int]]:
    """Check a record, and return its rules, first state, deal and move codes."""
    _check_shape(record)
    rules = as_rules(record["rules"])
    start, deal = _start_of(rules, record)
    state, codes = board.clone(start), []
    for number, token in enumerate(record["moves"], 1):
        try:
            codes.append(board.play(state, as_move(token)))
        except IllegalMoveError as error:
            raise IllegalMoveError(f"move {number}: {error}") from None
    return rules, start, deal, codes


def as_move(move: Any) -> Move:
    """A move from a token. A Move goes through its token too, in case it was made by hand."""
    return _parse(str(move)) if isinstance(move, Move | str) else Move.parse(move)


@functools.lru_cache(maxsize=4096)
def _parse(token: str) -> Move:
    return Move.parse(plain(token))


def _check_shape(record: object) -> None:
    if not isinstance(record, Mapping):
        raise FormatError(f"a record is a JSON object, not {brief(record)}")
    if "tableau" in record and "moves" not in record:
        raise FormatError("this is a position, and a record has 'rules' and 'moves'")
    check_version("the record", record.get("format"), RECORD_FORMAT)
    for key in ("rules", "moves"):
        if key not in record:
            raise FormatError(f"the record has no {key!r}")
    if not isinstance(record["moves"], list | tuple):
        raise FormatError(f"a record's 'moves' is a list, not {brief(record['moves'])}")
    if record.get("deal") is None and record.get("start") is None:
        raise FormatError("the record has neither a 'deal' nor a 'start'")


def _start_of(rules: Rules, record: Mapping[str, Any]) -> tuple[Array, int | None]:
    deal, position = record.get("deal"), record.get("start")
    if position is None:
        deal = check_deal(deal)
        return board.dealt(rules, deal), deal
    with error_context("start"):
        start = board.from_position(rules, check_position(rules, position))
    if deal is None or (isinstance(deal, int | np.integer) and deal == -1):  # as `info` has it
        return start, None
    deal = check_deal(deal)
    if board.to_position(start) != board.to_position(board.dealt(rules, deal)):
        raise FormatError(f"the record's 'start' is not its 'deal', {deal}: keep one of the two")
    return start, deal


def _line(record: Mapping[str, Any]) -> bytes:
    _check_shape(record)
    try:
        return json.dumps(dict(record), default=_as_json, allow_nan=False).encode() + b"\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"cannot be written as JSON: {error}") from None


def _as_json(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Move):
        return str(value)
    if isinstance(value, Rules):
        return value.name or value.to_dict()
    raise TypeError(f"it holds {brief(value)}")

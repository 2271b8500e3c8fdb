"""A board in either form: a text board or a JSON position."""

import itertools
from typing import Any

from ..errors import FormatError
from ..rules import Rules, RulesLike, as_rules
from ..support.checks import brief
from ..support.files import PathLike, check_size, clean_text, decode, error_context, read_text
from .json_text import json_values, opens_as_json
from .positions import check_position
from .spelling import plain
from .text_board import read_text_board

MAX_BOARD_BYTES = 1_000_000


def read_board(rules: RulesLike, path: PathLike) -> dict[str, Any]:
    """The checked position in a file, or on standard input for `-`."""
    rules = as_rules(rules)
    text = read_text(path, MAX_BOARD_BYTES)
    with error_context(path):
        return parse_board(rules, text)


def parse_board(rules: Rules, text: str | bytes) -> dict[str, Any]:
    """The checked position that a text board or a JSON position gives."""
    if not isinstance(text, str | bytes):
        raise FormatError(f"a text board is a string, not {brief(text)}")
    with error_context("the board"):
        data = text.encode(errors="replace") if isinstance(text, str) else text
        check_size(len(data), MAX_BOARD_BYTES)
        text = plain(clean_text(data.decode()) if isinstance(text, str) else decode(data))
    if not opens_as_json(text):
        return read_text_board(rules, text)
    values = list(itertools.islice(json_values(text), 2))
    if len(values) > 1:
        raise FormatError(f"line {values[1][0]}: a board is one position, and more follows it")
    position = values[0][1]
    if isinstance(position, dict) and "moves" in position:
        raise FormatError("this is a record, and a board is a position with a 'tableau'")
    return check_position(rules, position)

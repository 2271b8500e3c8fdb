"""A file of verdicts that grows a line at a time, so that a run can stop anywhere and resume."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, Rules, RulesError, SolitaireError
from solitaire_env.deals import check_deal
from solitaire_env.formats.json_text import json_values
from solitaire_env.formats.records import RECORD_FORMAT
from solitaire_env.rules import as_rules
from solitaire_env.support.checks import one_of
from solitaire_env.support.files import (
    check_version,
    error_context,
    naming_failures,
    write_text,
)

from ...evaluation.salvage import read_damaged
from ...storage.locks import sole_writer

VERDICTS = ("winnable", "unwinnable", "unknown")
_OPENING = '{"format": '
_BEGINNINGS = "|".join(re.escape(_OPENING[:end]) for end in range(1, len(_OPENING)))
_TORN_OPENING = re.compile(rf"(?:{_BEGINNINGS})(?=\s*\Z)")


class Journal:
    """The verdicts in a file, which no other run may write to until this one is closed."""

    def __init__(self, path: Path, rules: Rules) -> None:
        if path.exists() and not path.is_file():
            raise SolitaireError(f"{path} is not a regular file, so a run could not resume from it")
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            stack.enter_context(sole_writer(path, f"another run is writing to {path}"))
            path.touch()
            # What follows a hole is the end of some line, and goes as a torn line does.
            text = read_damaged(path, hole=f"\n{_OPENING}?")
            with error_context(path):
                #: Each stored deal's line, as text.
                self.lines = dict(_read_lines(_without_torn_lines(text), rules))
            if path.read_bytes() != self._text().encode():
                write_text(path, self._text())
            self.close = stack.pop_all().close

    def add(self, line: dict[str, Any]) -> None:
        with naming_failures(self._path), self._path.open("ab") as file:
            file.write(json.dumps(line).encode() + b"\n")

    def forget(self, deals: list[int]) -> None:
        """Take out lines, before any is added, so that their deals can be solved again."""
        for deal in deals:
            del self.lines[deal]
        if deals:
            write_text(self._path, self._text())

    def _text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines.values())


def _without_torn_lines(text: str) -> str:
    """Drop the lines that a kill or a full disk cut short, wherever joining files has put them."""
    decoder, parts = json.JSONDecoder(), []
    for part in re.split(f"(?={re.escape(_OPENING)})", text):
        if part.startswith(_OPENING):
            try:
                decoder.raw_decode(part)
            except (ValueError, RecursionError):
                part = "".join(part.partition("\n")[1:])
        parts.append(_TORN_OPENING.sub("", part))
    return "".join(parts)


def _read_lines(text: str, rules: Rules) -> Iterator[tuple[int, str]]:
    verdicts: dict[int, str] = {}
    for number, line in json_values(text):
        with error_context(f"line {number}"):
            if not isinstance(line, dict) or not {"rules", "deal", "verdict"} <= line.keys():
                raise FormatError("`solitaire solve` did not write this: choose another --out")
            check_version("the verdict", line.get("format"), RECORD_FORMAT)
            if (stored := as_rules(line["rules"])) != rules:
                raise RulesError(f"this file is of {stored}, not {rules}: choose another --out")
            deal = check_deal(line["deal"])
            verdict = one_of("the verdict", line["verdict"], VERDICTS, FormatError)
            # Files from several machines may be joined. A decided deal then outranks an unknown.
            earlier = verdicts.get(deal, "unknown")
            if earlier == "unknown":
                verdicts[deal] = verdict
                yield deal, json.dumps(line)
            elif verdict not in (earlier, "unknown"):
                raise FormatError(f"deal {deal} is {verdict} here, and {earlier} further up")

"""The verdicts that ship with the package.

To remake a game's file, solve its deals with `solitaire solve --out` and pack the result:

    python -m solitaire_env.solver.labels SOLVED.jsonl
"""

import functools
import json
import sys
import types
from collections.abc import Mapping
from pathlib import Path

from ..deals import DealsLike, as_deals
from ..errors import SolitaireError
from ..rules import RulesLike, as_rules
from ..support.files import check_version, write_text

_FOLDER = Path(__file__).parent / "verdicts"
_FORMAT = 1
_LETTERS = {"W": "winnable", "U": "unwinnable", "?": "unknown"}
_A_LINE = 100


def verdicts(rules: RulesLike) -> Mapping[int, str]:
    """The shipped verdict of each labelled deal. Empty for rules that have none."""
    return _load(as_rules(rules).name)


def winnable_deals(rules: RulesLike, deals: DealsLike = "test") -> list[int]:
    """Those of `deals` that are proved winnable, ready to be an env's `deals`."""
    known, asked = verdicts(rules), as_deals(deals)
    among = asked if isinstance(asked, range) else set(asked)
    labelled = [deal for deal in known if deal in among]
    if not labelled:
        raise SolitaireError(
            f"no verdicts ship for these deals of {as_rules(rules)}: `solitaire solve` makes them"
        )
    return [deal for deal in labelled if known[deal] == "winnable"]


@functools.cache
def _load(name: str | None) -> Mapping[int, str]:
    path = _FOLDER / f"{name}.json"
    if not path.exists():
        return types.MappingProxyType({})
    stored = json.loads(path.read_text())
    check_version(path.name, stored["format"], _FORMAT)
    return types.MappingProxyType(
        {
            deal: _LETTERS[letter]
            for first, letters in stored["verdicts"].items()
            for deal, letter in enumerate(letters, int(first))
        }
    )


def _pack(solved: Path) -> Path:
    """Write a file of `solitaire solve` as a letter a deal, in lines of consecutive deals."""
    rows = [json.loads(line) for line in solved.read_text().splitlines()]
    letter_of = {verdict: letter for letter, verdict in _LETTERS.items()}
    found = {row["deal"]: letter_of[row["verdict"]] for row in rows}
    lines: dict[int, str] = {}
    first = -1
    for deal in sorted(found):
        if deal - 1 not in found or deal % _A_LINE == 0:
            first = deal
        lines[first] = lines.get(first, "") + found[deal]
    name = rows[0]["rules"]
    stored = {"format": _FORMAT, "rules": name, "letters": _LETTERS, "verdicts": lines}
    write_text(_FOLDER / f"{name}.json", json.dumps(stored, indent=1) + "\n")
    return _FOLDER / f"{name}.json"


if __name__ == "__main__":
    print(_pack(Path(sys.argv[1])))

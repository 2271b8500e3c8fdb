"""The verdicts that ship with the package. tools/ship_verdicts.py writes their files."""

import functools
import json
import types
from collections.abc import Mapping
from pathlib import Path

from ..deals import DealsLike, as_deals
from ..errors import SolitaireError
from ..rules import RulesLike, as_rules
from ..support.files import check_version

FOLDER = Path(__file__).parent / "verdicts"
FORMAT = 1
LETTERS = {"W": "winnable", "U": "unwinnable", "?": "unknown"}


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
    path = FOLDER / f"{name}.json"
    if not path.exists():
        return types.MappingProxyType({})
    stored = json.loads(path.read_text())
    check_version(path.name, stored["format"], FORMAT)
    return types.MappingProxyType(
        {
            deal: LETTERS[letter]
            for first, letters in stored["verdicts"].items()
            for deal, letter in enumerate(letters, int(first))
        }
    )

"""Positions as JSON values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..cards import CODES, FIRST_CARD, NAMES, parse_card
from ..errors import FormatError
from ..rules import Rules
from ..support.checks import brief, whole_number
from .spelling import plain

KEYS = ("tableau", "foundations", "stock", "waste", "merci")


def check_position(rules: Rules, position: object) -> dict[str, Any]:
    """A valid position with all five keys and its cards spelled the standard way."""
    if not isinstance(position, Mapping):
        raise FormatError(f"a position is an object with a 'tableau', not {brief(position)}")
    for key in position:
        if key not in KEYS:
            raise FormatError(f"a position has no key {brief(key)}; its keys are {', '.join(KEYS)}")
    piles = position.get("tableau")
    if not isinstance(piles, list | tuple):
        raise FormatError("a position needs a 'tableau': a list of piles")
    if len(piles) != len(rules.piles):
        raise FormatError(f"the tableau has {len(piles)} piles, and {rules} has {len(rules.piles)}")

    given = {key: value for key, value in position.items() if value is not None}
    checked: dict[str, Any] = {
        "tableau": [_cards(f"pile {number}", pile) for number, pile in enumerate(piles, 1)],
        **{key: _cards(key, given.get(key, [])) for key in ("foundations", "stock", "waste")},
        "merci": check_merci(rules, given.get("merci", rules.merci)),
    }
    _check_card_counts(rules, checked)
    undealt = len(checked["stock"]) + len(checked["waste"])
    if undealt > rules.stock_size:
        raise FormatError(
            f"stock and waste hold {undealt} cards, and {rules} deals {rules.stock_size} there"
        )
    return checked


def check_merci(rules: Rules, moves: object) -> int:
    return whole_number("merci", moves, 0, rules.merci, FormatError)


def _cards(place: str, names: object) -> list[str]:
    if not isinstance(names, list | tuple):
        raise FormatError(f"{place} must be a list of cards, not {brief(names)}")
    try:
        return [NAMES[parse_card(plain(name) if isinstance(name, str) else name)] for name in names]
    except FormatError as error:
        raise FormatError(f"{place}: {error}") from None


def _check_card_counts(rules: Rules, position: dict[str, Any]) -> None:
    counts = Counter[str]()
    for pile in (*position["tableau"], position["stock"], position["waste"]):
        counts.update(pile)
    for top in position["foundations"]:
        counts.update(NAMES[card] for card in range(CODES[top], FIRST_CARD - 1, -4))
    missing = [name for name in CODES for _ in range(rules.decks - counts[name])]
    doubled = [name for name in CODES if counts[name] > rules.decks]
    faults = [
        f"{label}: {_some(names)}"
        for label, names in (("missing", missing), ("doubled", doubled))
        if names
    ]
    if faults:
        times = ("once", "twice", "three times")[rules.decks - 1]
        raise FormatError(f"each card must appear {times}; " + "; ".join(faults))


def _some(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return " ".join(names[:most]) + more

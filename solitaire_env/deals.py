"""Deal numbers, and sets of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from .errors import SolitaireError
from .support.checks import brief, whole_number

MAX_DEAL = 2**63 - 1
DEAL_SETS = {"test": range(10_000), "validation": range(10_000, 20_000)}
# Lower numbers are reserved for benchmarks, and spreadsheets round higher ones.
TRAINING_DEALS = range(2**20, 10**15)

DealsLike: TypeAlias = str | Iterable[int]


def check_deal(deal: object) -> int:
    """A deal's number as an int."""
    return whole_number("a deal", deal, 0, MAX_DEAL)


def as_deals(deals: object) -> Sequence[int]:
    """Checked deal numbers from a set's name, `A:B`, a range or a list. Ranges stay lazy."""
    if isinstance(deals, str):
        deals = _parse(deals)
    if isinstance(deals, np.ndarray):
        deals = deals.tolist()
    if isinstance(deals, range):
        if deals:
            check_deal(deals[0])
            check_deal(deals[-1])
            if deals[MAX_DEAL:]:
                raise SolitaireError(f"deals may hold at most {MAX_DEAL:,} numbers")
        numbers: Sequence[int] = deals
    elif isinstance(deals, Iterable) and not isinstance(deals, Mapping | bytes):
        numbers = [check_deal(deal) for deal in deals]
    else:
        raise SolitaireError(
            f"deals must be a range, a list, 'A:B', 'test' or 'validation', not {brief(deals)}"
        )
    if not numbers:
        raise SolitaireError(f"deals is empty: {brief(deals)} holds no deal (A:B excludes B)")
    return numbers


def _parse(text: str) -> range:
    name = text.strip().lower()
    if name in DEAL_SETS:
        return DEAL_SETS[name]
    found = re.fullmatch(r"(\d{1,30})\s*:\s*(\d{1,30})", name.replace("_", ""), re.ASCII)
    if found is None:
        raise SolitaireError(
            f"deals must be A:B (which excludes B), 'test' or 'validation', not {brief(text)}"
        )
    return range(int(found[1]), int(found[2]))

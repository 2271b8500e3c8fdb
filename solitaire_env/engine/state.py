"""A position and its rules as one small record, with the questions kernels ask of it.

All cards still in play lie in one array:

    0 pile 0 pile ... 0 waste   (unused)   stock

Each pile, buried card first, follows a 0 that reads as the top of an empty pile and stops any scan
down it. The waste is pile number `piles`. The stock ends where the array ends, next card first.
So a pile can be of any height, while the record stays a few cache lines long.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..cards import CARD_LIMIT, FIRST_CARD
from ..rules import MAX_DECKS, MAX_PILES
from .jit import helper, inline
from .machine import (
    clear_items,
    i64,
    index,
    matching_bits,
    multiply_high,
    short_loop,
    wrapping_add,
    wrapping_multiply,
)
from .splitmix import fixed_keys, mix

# In kernels these are Numba's views of NumPy records and arrays, which mypy cannot see into.
State: TypeAlias = Any
Array: TypeAlias = Any

SLOTS = 192
LONGEST_RUN = 13
TALL = 16
# Arrays with an item for each pile are one vector long.
_LANES = 32

STATE = np.dtype(
    [
        # The rules.
        ("decks", "i1"),
        ("piles", "i1"),
        ("both_ways", "i1"),
        ("any_suit", "i1"),
        ("runs", "i1"),
        ("runs_to_empty", "i1"),
        ("merci_own", "i1"),
        # The position.
        ("merci", "i1"),
        ("stock", "i2"),
        ("foundation", "i1", (4, MAX_DECKS)),  # top ranks by suit, highest first
        ("cards", "i1", (SLOTS,)),
        # What `refresh` derives from it, and moves keep up to date.
        ("home", "i2"),
        ("ready", "i8"),  # the set of cards that a foundation would take
        ("edge", "i2", (_LANES,)),  # where the 0 before each pile is
        ("top", "i1", (_LANES,)),
        ("run", "i1", (_LANES,)),  # how many top cards of each pile form a run
        ("under", "i1", (_LANES,)),  # the card below that run
        ("tall", "i1", (_LANES,)),  # heights, up to TALL
        ("unseen", "i1", (72,)),  # copies of each card in the stock
        ("hand", "i1", (LONGEST_RUN,)),  # scratch, for cards in flight
        ("most_merci", "i1"),  # a rule, kept in what would be padding
        ("layout", "i8"),  # hash of the tableau, pile order aside
        ("reach", "i8", (MAX_PILES + 1,)),  # the set of cards that can be picked up from each pile
        ("pile_hash", "i8", (MAX_PILES + 1,)),
    ],
    align=True,
)

_CARD_KEYS = fixed_keys(b"card", CARD_LIMIT)
_DEPTH_KEYS = fixed_keys(b"depth", 52 * MAX_DECKS)
_PILE_KEY, _WASTE_KEY, _STOCK_KEY, _MERCI_KEY = fixed_keys(b"rest", 4).tolist()
_ALL_CARDS = (1 << CARD_LIMIT) - (1 << FIRST_CARD)
_CLUBS = _ALL_CARDS // 15


def join_records(arrays: Sequence[Array]) -> Array:
    """Contiguous record arrays, joined as bytes. NumPy would go field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


@inline
def height(s: State, pile: int) -> int:
    return s.edge[index(pile + 1)] - s.edge[index(pile)] - 1


@inline
def from_top(s: State, pile: int, covered_by: int) -> int:
    """The card with `covered_by` cards on it; 0 just below the pile's deepest card."""
    return i64(s.cards[index(s.edge[index(pile + 1)] - 1 - covered_by)])


@inline
def top(s: State, pile: int) -> int:
    """The top card, or 0."""
    return i64(s.top[index(pile)])


@inline
def has(cards: int, card: int) -> int:
    """1 if the set holds the card, else 0."""
    return cards >> card & 1


@inline
def _matching(s: State, cards: int) -> int:
    """A set of cards, widened to their whole ranks if suits do not matter."""
    cards &= _ALL_CARDS
    if s.any_suit:
        cards |= cards >> 2
        return ((cards | cards >> 1) & _CLUBS) * 15
    return cards


@inline
def accepts(s: State, cards: int) -> int:
    """The building rule: the set of cards that may be put on one of a set of cards."""
    cards = _matching(s, cards)
    return (cards >> 4 | (cards << 4 if s.both_ways else 0)) & _ALL_CARDS


@inline
def hosts(s: State, cards: int) -> int:
    """The inverse of `accepts`: the set of cards that take one of a set of cards."""
    cards = _matching(s, cards)
    return (cards << 4 | (cards >> 4 if s.both_ways else 0)) & _ALL_CARDS


@inline
def fits(s: State, card: int, onto: int) -> int:
    return has(accepts(s, 1 << onto), card)


@inline
def piles_accepting(s: State, card: int) -> int:
    """The set of piles whose top card is one of the `hosts` of `card`."""
    keep = ~3 if s.any_suit else ~0
    piles = matching_bits(s.top, keep, card + 4)
    if s.both_ways and card >= FIRST_CARD + 4:
        piles |= matching_bits(s.top, keep, card - 4)
    return piles & (1 << s.piles) - 1


@inline
def empty_piles(s: State) -> int:
    return matching_bits(s.top, ~0, 0) & (1 << s.piles) - 1


@inline
def lower_of_suit(card: int) -> int:
    """The set of cards that must go home before this one."""
    return _CLUBS << (card & 3) & (1 << card) - 1


@inline
def copies_home(s: State, card: int) -> int:
    copies = 0
    for deck in range(i64(s.decks)):
        short_loop()
        copies += s.foundation[card & 3, deck] >= card >> 2
    return copies


@inline
def is_won(s: State) -> bool:
    return s.home == 52 * s.decks


@inline
def card_key(card: int, depth: int) -> int:
    """A pile's hash is the sum of these. Hashing whole piles tells equal cards apart."""
    return wrapping_multiply(_CARD_KEYS[index(card)], _DEPTH_KEYS[index(depth)])


@inline
def pile_key(pile_hash: int) -> int:
    """The layout's hash is the sum of these. Were they linear, piles could trade cards."""
    other = pile_hash ^ _PILE_KEY
    return wrapping_multiply(pile_hash, other) ^ multiply_high(pile_hash, other)


@inline
def position_hash(s: State) -> int:
    """Tells apart, pile order aside, the positions that one start can reach."""
    waste = mix(s.pile_hash[s.piles] ^ _WASTE_KEY)
    return (
        s.layout
        ^ waste
        ^ wrapping_multiply(s.stock, _STOCK_KEY)
        ^ wrapping_multiply(s.merci, _MERCI_KEY)
    )


@helper
def measure_run(s: State, pile: int) -> None:
    at = index(pile)
    card = below = s.top[at] = from_top(s, pile, i64(0))
    length = way = reach = i64(0)
    while card:
        length += 1
        reach |= 1 << card
        below = from_top(s, pile, length)
        step = (below >> 2) - (card >> 2)
        if not fits(s, card, below) or step == -way:
            break
        card, way = below, step
    s.run[at] = length
    s.under[at] = below
    s.reach[at] = reach if s.runs and pile < s.piles else 1 << top(s, pile) & _ALL_CARDS
    s.tall[at] = min(height(s, pile), TALL)


@inline
def find_ready(s: State) -> None:
    ready = 0
    for deck in range(s.decks):
        short_loop()
        for suit in range(4):
            ready |= 1 << (4 * s.foundation[suit, deck] + 4 + suit)
    s.ready = ready & _ALL_CARDS


@helper
def refresh(s: State) -> None:
    """Derive everything else from `cards`, `stock` and `foundation`."""
    s.home = 0
    for deck in range(s.decks):
        short_loop()
        for suit in range(4):
            s.home += s.foundation[suit, deck]
    find_ready(s)

    # A 0 or the stock follows the waste, so its end comes from counting.
    end = 52 * s.decks - s.home - s.stock + s.piles + 1
    at = layout = 0
    for pile in range(s.piles + 1):
        s.edge[pile] = at
        first = at = at + 1
        total = 0
        while at < end and s.cards[index(at)]:
            total = wrapping_add(total, card_key(i64(s.cards[index(at)]), at - first))
            at += 1
        s.pile_hash[pile] = total
        if pile < s.piles:
            layout = wrapping_add(layout, pile_key(total))
    s.edge[s.piles + 1] = at
    s.layout = layout
    for pile in range(s.piles + 1):
        measure_run(s, pile)

    clear_items(s.unseen, 0, len(s.unseen))
    for slot in range(SLOTS - s.stock, SLOTS):
        short_loop()
        s.unseen[index(s.cards[index(slot)])] += 1

"""Writes what a player sees into an array, and reads it back. docs/environments.md has the layouts.

Nothing here reads the order of the stock.
"""

from typing import Any

import numpy as np

from ..cards import CARD_LIMIT, FIRST_CARD
from ..rules import Rules
from .jit import helper, inline
from .machine import clear_items, count_bits, i64, index, scale_bytes, short_loop, test_bits
from .state import SLOTS, Array, State, empty_piles, from_top, height, refresh

# Every scale is a power of two, so that values survive float16 and text exactly.
CARD_UNIT = np.float32(1 / 64)
RANK_UNIT = np.float32(1 / 16)
QUARTER = np.float32(1 / 4)
COUNT_UNIT = np.float32(1 / 256)
MERCI_UNIT = np.float32(1 / 64)
_SIXTEENTHS = np.arange(17, dtype=np.float32) / 16

PILE_SECTIONS = ("top rank", "top suit", "run", "under rank", "height", "top ready", "under ready")
_PER_PILE = len(PILE_SECTIONS)

TABLEAU, WASTE, FOUNDATION, UNSEEN, MERCI_TOKEN = range(5)
TOKEN_FIELDS = 4


def flat_sections(rules: Rules) -> dict[str, int]:
    """The length of each part of the flat observation, in order."""
    piles = len(rules.piles) + 1  # with the waste
    # The head start is left out of this test, since it must not change the spaces.
    has_stock = rules.cards > sum(rules.piles)
    return {
        "table": rules.cards + piles,
        **({"unseen": 52} if has_stock else {}),
        **dict.fromkeys(PILE_SECTIONS, piles),
        "foundations": 4 * rules.decks,
        "counts": 4,
        "merci": 2,
    }


@inline
def _foundations_at(s: State, flat: Array) -> int:
    return len(flat) - 4 * s.decks - 6


@inline
def _has_stock(s: State, flat: Array) -> bool:
    """Whether the rules deal a stock, and so the observation has a section of unseen cards."""
    return 52 * s.decks + (1 + _PER_PILE) * (s.piles + 1) < _foundations_at(s, flat)


@inline
def _section(
    out: Array, at: int, items: Array, first: int, count: int, keep: int, unit: Any
) -> None:
    """Spills up to 15 values past its end, which the sections after it overwrite."""
    for i in range(count + 15 >> 4):
        short_loop()
        scale_bytes(out, at + 16 * i, items, first + 16 * i, keep, unit)


@helper
def write_flat(s: State, out: Array) -> None:
    zero, piles = i64(0), s.piles + 1
    whole, rank, suit = i64(~0), i64(~3), i64(3)
    used, at = i64(s.edge[piles]), 52 * s.decks + piles
    _section(out, zero, s.cards, zero, used, whole, CARD_UNIT)
    clear_items(out, used, at - used)
    if _has_stock(s, out):
        _section(out, at, s.unseen, i64(FIRST_CARD), i64(52), whole, QUARTER)
        at += 52

    _section(out, at, s.top, zero, piles, rank, CARD_UNIT)
    _section(out, at + piles, s.top, zero, piles, suit, QUARTER)
    _section(out, at + 2 * piles, s.run, zero, piles, whole, RANK_UNIT)
    _section(out, at + 3 * piles, s.under, zero, piles, rank, CARD_UNIT)
    _section(out, at + 4 * piles, s.tall, zero, piles, whole, RANK_UNIT)
    for i in range(piles + 7 >> 3):
        short_loop()
        test_bits(out, at + 5 * piles + 8 * i, s.top, 8 * i, s.ready)
    for i in range(piles + 7 >> 3):
        short_loop()
        test_bits(out, at + 6 * piles + 8 * i, s.under, 8 * i, s.ready)

    at = _foundations_at(s, out)
    for deck in range(s.decks):
        short_loop()
        for home in range(4):
            out[index(at + home)] = _SIXTEENTHS[index(s.foundation[home, deck])]
        at += 4
    out[index(at)] = np.float32(s.stock) * COUNT_UNIT
    out[index(at + 1)] = np.float32(height(s, piles - 1)) * COUNT_UNIT
    out[index(at + 2)] = np.float32(s.home) * COUNT_UNIT
    out[index(at + 3)] = _SIXTEENTHS[min(4 * count_bits(empty_piles(s)), 16)]
    out[index(at + 4)] = s.merci > 0
    out[index(at + 5)] = np.float32(s.merci) * MERCI_UNIT


@helper
def read_flat(s: State, flat: Array) -> bool:
    """Load a flat observation into a state that has its rules, with the unseen cards sorted.

    Returns False, leaving `s` unusable, if the observation is of no position of these rules.
    """
    inside = 0
    for i in range(len(flat)):
        inside += (flat[i] >= 0) & (flat[i] <= 1)
    if inside < len(flat):
        return False
    # Until the last step, `unseen` counts the cards not yet accounted for.
    at = _foundations_at(s, flat)
    for card in range(FIRST_CARD, CARD_LIMIT):
        s.unseen[card] = s.decks
    used = 52 * s.decks + s.piles + 1
    for deck in range(s.decks):
        for suit in range(4):
            value = flat[at + 4 * deck + suit]
            if value > 13 * RANK_UNIT:
                return False
            s.foundation[suit, deck] = int(value / RANK_UNIT + 0.5)
            if deck and s.foundation[suit, deck] > s.foundation[suit, deck - 1]:
                return False
            for rank in range(1, s.foundation[suit, deck] + 1):
                s.unseen[4 * rank + suit] -= 1
                used -= 1
    at += 4 * s.decks
    s.merci = int(flat[at + 5] / MERCI_UNIT + 0.5)
    s.stock = int(flat[at] / COUNT_UNIT + 0.5)
    if s.merci > s.most_merci:
        return False

    edges = 0
    for slot in range(used - s.stock):
        if flat[slot] > (CARD_LIMIT - 1) * CARD_UNIT:
            return False
        card = int(flat[slot] / CARD_UNIT + 0.5)
        s.cards[slot] = card
        if card == 0:
            edges += 1
        elif card < FIRST_CARD or s.unseen[card] == 0:
            return False
        else:
            s.unseen[card] -= 1
    if edges != s.piles + 1 or s.cards[0]:
        return False

    slot = SLOTS - s.stock
    for card in range(FIRST_CARD, CARD_LIMIT):
        for _ in range(s.unseen[card]):
            s.cards[slot] = card
            slot += 1
    refresh(s)
    return _has_stock(s, flat) or not s.stock + height(s, i64(s.piles))


@helper
def write_tokens(s: State, out: Array) -> None:
    """One (card, zone, pile, depth) for each card, then one for the merci, end to end."""
    at = i64(0)
    for pile in range(s.piles + 1):
        zone, number = (TABLEAU, pile) if pile < s.piles else (WASTE, 0)
        for depth in range(height(s, pile)):
            at = _token(out, at, from_top(s, pile, depth), zone, number, depth)
    for deck in range(s.decks):
        for suit in range(4):
            for depth in range(s.foundation[suit, deck]):
                card = 4 * (s.foundation[suit, deck] - depth) + suit
                at = _token(out, at, card, i64(FOUNDATION), 4 * deck + suit, depth)
    for card in range(FIRST_CARD, CARD_LIMIT):
        for _ in range(s.unseen[card]):
            at = _token(out, at, card, i64(UNSEEN), i64(0), i64(0))
    _token(out, at, i64(CARD_LIMIT), i64(MERCI_TOKEN), i64(0), i64(s.merci))


@inline
def _token(out: Array, at: int, card: int, zone: int, pile: int, depth: int) -> int:
    out[at] = card - FIRST_CARD
    out[at + 1] = zone
    out[at + 2] = pile
    out[at + 3] = depth
    return at + TOKEN_FIELDS

"""Writes what a player sees into an array, and reads it back. docs/environments.md has the layouts.

Nothing here reads the order of the stock.
"""

import numpy as np

from .._cards import CARD_LIMIT, FIRST_CARD
from .._rules import Rules
from .jit import helper, inline
from .machine import clear_items, index, word
from .state import SLOTS, Array, State, from_top, has, height, refresh, top

# Every scale is a power of two, so that values survive float16 and text exactly.
CARD_UNIT = np.float32(1 / 64)
RANK_UNIT = np.float32(1 / 16)
QUARTER = np.float32(1 / 4)
STOCK_UNIT = np.float32(1 / 256)
MERCI_UNIT = np.float32(1 / 64)
PILE_FEATURES = 7
TALL = 16

TABLEAU, WASTE, FOUNDATION, UNSEEN, MERCI_TOKEN = range(5)
TOKEN_FIELDS = 4


def flat_sections(rules: Rules) -> dict[str, int]:
    """The length of each part of the flat observation, in order."""
    piles = len(rules.piles)
    sections = {
        "table": rules.cards + piles + 1,
        "piles": PILE_FEATURES * (piles + 1),
        "foundations": 4 * rules.decks,
        "merci": 2,
    }
    # The head start is left out of this test, since it must not change the spaces.
    if rules.cards > sum(rules.piles):
        sections |= {"stock": 1, "unseen": 52}
    return sections


@inline
def _foundations_at(s: State) -> int:
    return 52 * s.decks + (1 + PILE_FEATURES) * (s.piles + 1)


@helper
def write_flat(s: State, out: Array) -> None:
    used, at = word(s.edge[s.piles + 1]), 52 * s.decks + s.piles + 1
    for slot in range(used):
        out[slot] = np.float32(s.cards[slot]) * CARD_UNIT
    clear_items(out, used, at - used)

    for pile in range(s.piles + 1):
        run = word(s.run[pile])
        card, under = top(s, pile), from_top(s, pile, run)
        out[index(at)] = np.float32(min(height(s, pile), TALL)) * RANK_UNIT
        out[index(at + 1)] = np.float32(run) * RANK_UNIT
        out[index(at + 2)] = np.float32(card >> 2) * RANK_UNIT
        out[index(at + 3)] = np.float32(card & 3) * QUARTER
        out[index(at + 4)] = has(s.ready, card)
        out[index(at + 5)] = np.float32(under >> 2) * RANK_UNIT
        out[index(at + 6)] = has(s.ready, under)
        at += PILE_FEATURES

    for deck in range(s.decks):
        for suit in range(4):
            out[index(at + suit)] = np.float32(s.foundation[suit, deck]) * RANK_UNIT
        at += 4
    out[at] = s.merci > 0
    out[at + 1] = np.float32(s.merci) * MERCI_UNIT
    if at + 2 < len(out):
        out[at + 2] = np.float32(s.stock) * STOCK_UNIT
        for i in range(52):
            out[index(at + 3 + i)] = np.float32(s.unseen[FIRST_CARD + i]) * QUARTER


@helper
def read_flat(s: State, flat: Array) -> bool:
    """Load a flat observation into a state that has its rules, with the unseen cards sorted.

    Returns False, leaving `s` unusable, if the observation is of no position of these rules.
    """
    # Until the last step, `unseen` counts the cards not yet accounted for.
    at = _foundations_at(s)
    for card in range(FIRST_CARD, CARD_LIMIT):
        s.unseen[card] = s.decks
    used = 52 * s.decks + s.piles + 1
    for deck in range(s.decks):
        for suit in range(4):
            value = flat[at + 4 * deck + suit]
            if not 0 <= value <= 13 * RANK_UNIT:
                return False
            s.foundation[suit, deck] = int(value / RANK_UNIT + 0.5)
            if deck and s.foundation[suit, deck] > s.foundation[suit, deck - 1]:
                return False
            for rank in range(1, s.foundation[suit, deck] + 1):
                s.unseen[4 * rank + suit] -= 1
                used -= 1
    at += 4 * s.decks
    merci = flat[at + 1]
    stock = flat[at + 2] if at + 2 < len(flat) else 0.0
    if not (0 <= merci <= 1 and 0 <= stock <= 1):
        return False
    s.merci = int(merci / MERCI_UNIT + 0.5)
    s.stock = int(stock / STOCK_UNIT + 0.5)

    edges = 0
    for slot in range(used - s.stock):
        if not 0 <= flat[slot] <= (CARD_LIMIT - 1) * CARD_UNIT:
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
    return True


@helper
def write_tokens(s: State, out: Array) -> None:
    """One (card, zone, pile, depth) for each card, then one for the merci, end to end."""
    at = word(0)
    for pile in range(s.piles + 1):
        zone, number = (TABLEAU, pile) if pile < s.piles else (WASTE, 0)
        for depth in range(height(s, pile)):
            at = _token(out, at, from_top(s, pile, depth), zone, number, depth)
    for deck in range(s.decks):
        for suit in range(4):
            for depth in range(s.foundation[suit, deck]):
                card = 4 * (s.foundation[suit, deck] - depth) + suit
                at = _token(out, at, card, word(FOUNDATION), 4 * deck + suit, depth)
    for card in range(FIRST_CARD, CARD_LIMIT):
        for _ in range(s.unseen[card]):
            at = _token(out, at, card, word(UNSEEN), word(0), word(0))
    _token(out, at, word(CARD_LIMIT), word(MERCI_TOKEN), word(0), word(s.merci))


@inline
def _token(out: Array, at: int, card: int, zone: int, pile: int, depth: int) -> int:
    out[at] = card - FIRST_CARD
    out[at + 1] = zone
    out[at + 2] = pile
    out[at + 3] = depth
    return at + TOKEN_FIELDS

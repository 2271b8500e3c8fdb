"""The numbering of actions. With P piles, the blocks are, in order:

draw        1
home        P + 1            by source; the waste is the last source
waste       P                the waste's card to a pile
build       P * P * ways     by source, then target, then down or (if allowed) up
to empty    P * lengths      by source, then number of cards
merci       52 * P           by card, then target; only if the rules have a merci
"""

from typing import Any, TypeAlias

import numpy as np

from ..cards import CARD_LIMIT, FIRST_CARD
from ..rules import Rules
from .jit import helper, inline
from .machine import (
    clear_items,
    equal_bits,
    i64,
    index,
    lowest_bit,
    short_loop,
    spread_bits,
)
from .moves import (
    ALLOWED,
    BUILD,
    DRAW,
    DRAW_MOVE,
    HOME,
    MERCI,
    NO_MOVE,
    merci_targets,
    movable,
    pack,
    refusal,
    unpack,
)
from .state import LONGEST_RUN, Array, State, empty_piles, from_top, top

Numbering: TypeAlias = Any

NUMBERING = np.dtype(
    [(name, "i8") for name in ("waste", "build", "ways", "to_empty", "lengths", "merci", "size")]
)
FIRST_HOME = 1


def numbering_for(rules: Rules) -> Array:
    """A one-item NUMBERING array: where each block starts."""
    piles = len(rules.piles)
    ways = 2 if rules.build == "up-or-down" else 1
    lengths = LONGEST_RUN if rules.runs and rules.runs_to_empty else 1
    waste = FIRST_HOME + piles + 1
    build = waste + piles
    to_empty = build + piles * piles * ways
    merci = to_empty + piles * lengths
    size = merci + (52 * piles if rules.merci else 0)
    return np.array([(waste, build, ways, to_empty, lengths, merci, size)], NUMBERING)


@inline
def _merci_block(n: Numbering, s: State, card: int) -> int:
    return n.merci + (card - FIRST_CARD) * s.piles


@inline
def action_of(n: Numbering, s: State, move: int) -> int:
    """The number of a legal move that uses no empty pile but the leftmost, or of a merci."""
    kind, source, target, count = unpack(move)
    if kind == DRAW:
        return 0
    if kind == HOME:
        return FIRST_HOME + source
    card = from_top(s, source, count - 1)
    if kind == MERCI:
        return _merci_block(n, s, card) + target
    if source == s.piles:
        return n.waste + target
    if not top(s, target):
        return n.to_empty + source * n.lengths + count - 1
    return n.build + (source * s.piles + target) * n.ways + (card > top(s, target))


@helper
def _candidate(n: Numbering, s: State, action: int) -> int:
    """The only move that an action can stand for here, legal or not."""
    piles = i64(s.piles)
    if action < FIRST_HOME:
        return DRAW_MOVE
    if action < n.waste:
        return pack(i64(HOME), action - FIRST_HOME, i64(0), i64(1))
    if action < n.build:
        target = action - n.waste
        if top(s, target) or target == lowest_bit(empty_piles(s)):
            return pack(i64(BUILD), piles, target, i64(1))
    elif action < n.to_empty:
        pair, up = _divide(action - n.build, n.ways)
        source, target = _divide(pair, piles)
        rank = (top(s, target) >> 2) + (1 if up else -1)
        for count in range(1, movable(s, source) + 1 if top(s, target) else 0):
            if from_top(s, source, count - 1) >> 2 == rank:
                return pack(i64(BUILD), source, target, count)
    elif action < n.merci:
        source, more = _divide(action - n.to_empty, n.lengths)
        if empty_piles(s):
            return pack(i64(BUILD), source, lowest_bit(empty_piles(s)), more + 1)
    else:
        card, target = _divide(action - n.merci, piles)
        # The one deck that mercis need, and the zeros between its piles, lie within two vectors.
        slot = lowest_bit(equal_bits(s.cards, 0, card + FIRST_CARD))
        slot += lowest_bit(equal_bits(s.cards, 64, card + FIRST_CARD)) * (slot >> 6)
        if slot < s.edge[piles]:
            source = i64(0)
            for pile in range(1, piles):
                short_loop()
                source += s.edge[pile] < slot
            return pack(i64(MERCI), source, target, s.edge[source + 1] - slot)
    return NO_MOVE


@inline
def _divide(number: int, by: int) -> tuple[int, int]:
    """divmod in 32 bits, which older processors do several times faster."""
    quotient = i64(np.uint32(number) // np.uint32(by))
    return quotient, number - quotient * by


@inline
def move_of(n: Numbering, s: State, action: int) -> int:
    """The legal move that an action in range stands for, or NO_MOVE."""
    move = _candidate(n, s, action)
    return move if move != NO_MOVE and refusal(s, move) == ALLOWED else NO_MOVE


@helper
def mark_mercis(n: Numbering, s: State, scratch: Array, mask: Array) -> bool:
    """Set the legal mercis in a mask, unless it is empty, and say whether there are any."""
    found = 0
    clear_items(scratch, 0, CARD_LIMIT)
    for source in range(i64(s.piles)):
        if top(s, source):
            buried, uncovered = merci_targets(s, source, i64(2)), merci_targets(s, source, i64(1))
            for slot in range(s.edge[source] + 1, s.edge[source + 1] - 1):
                short_loop()
                scratch[index(s.cards[index(slot)])] = buried
                found |= buried
            scratch[top(s, source)] = uncovered
            found |= uncovered
    # In this order, each card's block overwrites what the one before spilled into it.
    block, piles = _merci_block(n, s, i64(FIRST_CARD)), i64(s.piles)
    for card in range(FIRST_CARD, CARD_LIMIT if len(mask) else 0):
        targets = scratch[card]
        if block + 32 <= len(mask):
            spread_bits(mask, block, targets)
        else:
            for target in range(piles):
                short_loop()
                mask[index(block + target)] = targets >> target & 1
        block += piles
    return found != 0

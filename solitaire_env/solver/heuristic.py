"""How far from won a position looks. It orders the search, and so affects speed but no verdict."""

from typing import Any, TypeAlias

import numpy as np

from ..engine.jit import helper
from ..engine.machine import count_bits, i64, lowest_bit
from ..engine.state import State, empty_piles, fits, height, lower_of_suit
from ..rules import Rules

Weights: TypeAlias = Any

# Each term's weight for games: with a stock, building both ways, building down.
# They were tuned on validation deals.
_WEIGHTS = {
    "card": (7, 8, 4),  # each card not home
    "breaks": (10, 12, 2),  # each card on one that it does not fit
    "over_lower": (5, 2, 6),  # each break over a lower card
    "over_own": (7, 4, 2),  # each break over a lower card of its suit
    "buried": (2, 4, 4),  # each break over a card that is ready to go home
    "first_empty": (15, 24, 4),
    "more_empty": (16, 16, 12),
    "waste": (38, 0, 0),  # each card in the waste
    "waste_low": (8, 0, 0),  # each four ranks that a waste card is below a king
    "waste_over_own": (15, 0, 0),
    "merci": (40, 40, 40),  # each merci spent
    "step": (1, 4, 1),  # each four moves made; this is what keeps solutions short
    "crowding": (16, 4, 8),  # each doubling of the positions already found that look alike
    "turn": (30, 1, 1),  # not a weight: positions expanded before moving on to the next draw
}
WEIGHTS = np.dtype([(name, "i8") for name in _WEIGHTS])


def weights_for(rules: Rules, short_lines: bool = True) -> tuple[int, ...]:
    column = 0 if rules.stock_size else 1 if rules.build == "up-or-down" else 2
    terms = _WEIGHTS if short_lines else _WEIGHTS | {"step": (0, 0, 0)}
    return tuple(weights[column] for weights in terms.values())


@helper
def distance(s: State, w: Weights) -> tuple[int, int]:
    """The estimate, and a coarse description that positions which look alike share."""
    breaks = over_lower = over_own = buried = 0
    ready = s.ready
    for pile in range(i64(s.piles)):
        below = under = i64(0)
        for slot in range(s.edge[pile] + 1, s.edge[pile + 1]):
            card = i64(s.cards[slot])
            broken = (under != 0) & (1 - fits(s, card, under))
            breaks += broken
            over_lower += broken & (lowest_bit(below) < card & ~3)
            over_own += broken & (below & lower_of_suit(card) != 0)
            buried += broken & (below & ready != 0)
            below, under = below | 1 << card, card

    below = low = waste_over_own = i64(0)
    for slot in range(s.edge[s.piles] + 1, s.edge[s.piles + 1]):
        card = i64(s.cards[slot])
        low += 13 - (card >> 2)
        waste_over_own += below & lower_of_suit(card) != 0
        below |= 1 << card

    empty = count_bits(empty_piles(s))
    total = (
        w.card * (52 * s.decks - s.home - s.stock)
        + w.breaks * breaks
        + w.over_lower * over_lower
        + w.over_own * over_own
        + w.buried * buried
        + w.first_empty * (empty == 0)
        + w.more_empty * max(4 - empty, 0)
        + w.waste * height(s, i64(s.piles))
        + (w.waste_low * low >> 2)
        + w.waste_over_own * waste_over_own
    )
    return total, s.pile_hash[s.piles] ^ ready ^ s.stock << 56 ^ breaks << 3

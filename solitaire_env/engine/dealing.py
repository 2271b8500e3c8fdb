"""Turns a deal number into a position."""

import functools
from typing import Any, TypeAlias

import numpy as np

from ..rules import MAX_DECKS, Rules
from .jit import helper
from .machine import index, multiply_high, wrapping_add, wrapping_multiply, wrapping_subtract
from .splitmix import GAMMA, mix
from .state import SLOTS, STATE, Array, State, refresh

Dealer: TypeAlias = Any

DEALER = np.dtype(
    [
        ("blank", STATE),  # the rules, the head start, and the cards in their unshuffled order
        ("count", "i8"),
        ("slot", "u1", (52 * MAX_DECKS,)),  # where each place in the pack is dealt to
    ],
    align=True,
)

# Dividing by multiplying: a 64-bit division for each card would be most of a deal's cost.
_RECIPROCALS = np.array([0, 0, *((2**64 - 1) // n for n in range(2, 52 * MAX_DECKS + 1))], "i8")


@helper
def shuffle(dealer: Dealer, s: State, number: int) -> None:
    """Turn `s`, a copy of `dealer.blank`, into that deal."""
    for i in range(dealer.count - 1, 0, -1):
        number = wrapping_add(number, GAMMA)
        drawn = mix(number)
        # The quotient is exact or one short.
        quotient = multiply_high(drawn, _RECIPROCALS[index(i + 1)])
        j = wrapping_subtract(drawn, wrapping_multiply(quotient, i + 1))
        here, there = dealer.slot[index(i)], dealer.slot[index(j if j <= i else j - i - 1)]
        s.cards[here], s.cards[there] = s.cards[there], s.cards[here]
    refresh(s)


@functools.lru_cache(maxsize=256)
def dealer_for(rules: Rules) -> Array:
    """A one-item DEALER array, shared: do not write to it."""
    dealers = np.zeros(1, DEALER)
    blank = dealers["blank"][0]
    blank["decks"] = rules.decks
    blank["piles"] = len(rules.piles)
    blank["both_ways"] = rules.build == "up-or-down"
    blank["any_suit"] = rules.match == "any"
    blank["runs"] = rules.runs
    blank["runs_to_empty"] = rules.runs_to_empty
    blank["merci_own"] = rules.merci_target == "own"
    blank["merci"] = blank["most_merci"] = rules.merci
    blank["stock"] = rules.stock_size

    pack = []
    for deck in range(rules.decks):
        for suit in range(4):
            for rank in range(1, 14):
                if ((rank - 1) * rules.decks + deck) * 4 + suit < rules.head_start:
                    blank["foundation"][suit, deck] = rank
                else:
                    pack.append(4 * rank + suit)

    rows = range(max(rules.piles))
    places = [(pile, row) for row in rows for pile, size in enumerate(rules.piles) if row < size]
    places = places[: len(pack)]
    slot_of = {place: place[0] + 1 + below for below, place in enumerate(sorted(places))}
    slots = [slot_of[place] for place in places] + list(range(SLOTS - rules.stock_size, SLOTS))
    blank["cards"][slots] = pack
    dealers["count"] = len(pack)
    dealers["slot"][0, : len(pack)] = slots
    return dealers

"""Writes the observation of docs/graph-observation.md. It never reads the stock's order.

Each row of facts is a few bytes, which are put together in a word and stored at once.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..cards import CARD_LIMIT
from ..rules import MAX_DECKS
from .actions import Numbering, action_of
from .jit import helper, inline, kernel
from .machine import clear_items, count_bits, i64, index, prefetch, short_loop
from .moves import DRAW, HOME, list_moves, merci_targets, movable, unpack
from .state import SLOTS, Array, State, accepts, empty_piles, has, height, top

# The columns of each array, in order, with the highest value of each.
_SHARED = {"rank": 13, "ready": 3, "wait": 12, "has place": 1, "unseen": 3}
KIND_FACTS = {**_SHARED, "home": 3, "king": 1, "lower home": 1}
CARD_FACTS = {
    **_SHARED,
    "top": 1,
    "movable": 1,
    "waste": 1,
    "depth": 15,
    "height": 15,
    "bottom": 1,
    "breaks": 7,
    "built down": 1,
    "built up": 1,
    "over lower": 1,
    "over lower of suit": 1,
}
TABLE_FACTS = {
    "stock": 156,
    "any stock": 1,
    "waste": 156,
    "home": 156,
    "empty piles": 24,
    "any empty pile": 1,
    "mercis": 52,
    "any merci": 1,
    "decks": 3,
    "piles": 24,
    "up or down": 1,
    "any suit": 1,
    "runs": 1,
    "runs to empty": 1,
    "merci to own pile": 1,
}
MOVE_TYPES = ("none", "draw", "home", "build", "to empty", "merci")
_DRAW, _HOME, _BUILD, _TO_EMPTY, _MERCI = range(1, 6)
_SHARED_BYTES = (1 << 8 * len(_SHARED)) - 1


def _word(facts: dict[str, int], **values: Any) -> Any:
    """Values in their places, in whichever word of a row of `facts` holds them."""
    places = {name.replace(" ", "_"): 8 * (place % 8) for place, name in enumerate(facts)}
    return sum(np.asarray(value, np.int64) << places[name] for name, value in values.items())


def _suit_table() -> tuple[Array, Array]:
    """For each way that a suit's foundations can stand: its row, and there, each rank's facts."""
    rows, words = np.zeros((MAX_DECKS + 1, *[14] * MAX_DECKS), np.int16), list[Array]()
    rank = np.arange(1, 14)
    for decks in range(1, MAX_DECKS + 1):
        tops = np.array([*combinations_with_replacement(range(13, -1, -1), decks)])
        numbers = sum(map(len, words)) + np.arange(len(tops))
        rows[decks, *tops.T, *[0] * (MAX_DECKS - decks)] = numbers
        missing = rank - 1 - tops[:, :, None]  # cards between each foundation and each rank
        words.append(
            _word(
                KIND_FACTS,
                rank=rank,
                ready=(missing == 0).sum(axis=1),
                wait=np.where(missing < 0, 13, missing).min(axis=1) % 13,
                home=(missing < 0).sum(axis=1),
                king=rank == 13,
                lower_home=(missing <= 0).all(axis=1),
            )
        )
    return rows, np.concatenate(words)


# The loops over the cards are most of the work, so they look up whatever they can.
_SUIT_ROWS, _SUIT_FACTS = _suit_table()
_HAS_PLACE, _UNSEEN = int(_word(KIND_FACTS, has_place=1)), int(_word(KIND_FACTS, unseen=1))
_TOP, _MOVABLE, _WASTE, _BREAKS, _OVER_LOWER, _OVER_LOWER_OF_SUIT = map(
    [*CARD_FACTS].index, ("top", "movable", "waste", "breaks", "over lower", "over lower of suit")
)
_WIDTH = len(CARD_FACTS)
_BLOCK = 16
# One array holds a pile's tables, which leaves the loop enough registers.
_BY_DEPTH, _BY_LEVEL, _LOWER, _LOWER_OF_SUIT, _BY_GAP, _BY_GAP_BOTH_WAYS = range(6)
_NO_GAP = SLOTS - CARD_LIMIT  # a gap is the card underneath less this one, counted from here
_N = np.arange(SLOTS, dtype=np.int64)
_DOWN, _UP = _N == _NO_GAP + 4, _N == _NO_GAP - 4
_PILE_TABLES = np.array(
    [
        _word(CARD_FACTS, depth=_N.clip(0, 15)),
        _word(CARD_FACTS, height=_N.clip(0, 15), bottom=_N == 0),
        (1 << (_N & 60)) - 1,
        ((1 << (_N & 60)) - 1) & (0x11111111111111 << (_N & 3)),
        _word(CARD_FACTS, built_down=_DOWN, breaks=~_DOWN),
        _word(CARD_FACTS, built_down=_DOWN, built_up=_UP, breaks=~(_DOWN | _UP)),
    ]
)


@inline
def _bytes(first: int, second: int, third: int, fourth: int) -> int:
    return first | second << 8 | third << 16 | fourth << 24


@inline
def _top_row(s: State, pile: int) -> int:
    """The row of a pile's top card, or 0. A card's row is its slot less its pile's number."""
    return s.edge[pile + 1] - 1 - pile if top(s, pile) else 0


@helper
def _write_kinds(s: State, kinds: Array) -> None:
    decks, tops = i64(s.decks), 0
    for pile in range(i64(s.piles)):
        short_loop()
        tops |= 1 << top(s, pile)
    placeable = accepts(s, tops)
    for suit in range(4):
        short_loop()
        home = s.foundation[suit]
        facts = _SUIT_FACTS[index(_SUIT_ROWS[index(decks), home[0], home[1], home[2]])]
        # A kind whose copies are all home needs no place.
        places = (placeable >> suit) & (-16 << 4 * home[index(decks - 1)])
        for rank in range(1, 14):
            unseen = _UNSEEN * s.unseen[4 * rank + suit]
            kinds[4 * rank + suit - 4] = (
                facts[rank - 1] | unseen | _HAS_PLACE * has(places, 4 * rank)
            )


@inline
def _write_pile(
    s: State, pile: int, kinds: Array, words: Array, facts: Array, links: Array
) -> None:
    """`words` and `facts` are the same memory, as int64 and as bytes."""
    first, count = s.edge[pile] + 1, height(s, pile)
    if not count:
        return
    row, last = first - pile, first - pile + count - 1
    in_waste, link = i64(pile == s.piles) << 8 * _WASTE, _bytes(row - 1, row + 1, i64(0), pile)
    gaps, keep = _BY_GAP_BOTH_WAYS if s.both_ways else _BY_GAP, ~3 if s.any_suit else ~0
    buried, below = 0, -CARD_LIMIT
    for level in range(count):
        short_loop()
        card, at = i64(s.cards[index(first + level)]), row + level
        words[index(2 * at + 1)] = (
            _PILE_TABLES[_BY_LEVEL, level]
            | _PILE_TABLES[_BY_DEPTH, index(count - 1 - level)]
            | _PILE_TABLES[gaps, index(_NO_GAP + below - (card & keep))]
        )
        lower, lower_of_suit = (
            _PILE_TABLES[_LOWER, index(card)],
            _PILE_TABLES[_LOWER_OF_SUIT, index(card)],
        )
        facts[index(_WIDTH * at + _OVER_LOWER)] = buried & lower != 0
        facts[index(_WIDTH * at + _OVER_LOWER_OF_SUIT)] = buried & lower_of_suit != 0
        buried, below = buried | 1 << card, card & keep
    # So far each card has its own break, in place of the count of those above it.
    breaks = 0
    for depth in range(count):
        short_loop()
        kind, at = s.cards[index(first + count - 1 - depth)] - 4, last - depth
        words[index(2 * at)] = kinds[index(kind)] & _SHARED_BYTES | in_waste
        links[index(at)] = link + 0x101 * (at - row) + (kind << 16)
        place = index(_WIDTH * at + _BREAKS)
        facts[place], breaks = min(breaks, 7), breaks + facts[place]
    links[index(row)] &= ~0xFF  # nothing is under the first card, or over the last
    links[index(last)] &= ~0xFF00
    facts[index(_WIDTH * last + _TOP)] = 1
    for depth in range(movable(s, pile)):
        short_loop()
        facts[index(_WIDTH * (last - depth) + _MOVABLE)] = 1


@helper
def _write_moves(n: Numbering, s: State, links: Array, scratch: Array, moves: Array) -> None:
    piles = i64(s.piles)
    for i in range(list_moves(s, scratch, False)):
        move = i64(scratch[i])
        kind, source, target, count = unpack(move)
        if kind == DRAW:
            entry = _bytes(i64(0), i64(0), _top_row(s, piles), i64(_DRAW))
        else:
            moved = _top_row(s, source) + 1 - count
            covered = 0 if kind == HOME else _top_row(s, target)
            what = _HOME if kind == HOME else _BUILD if covered else _TO_EMPTY
            entry = _bytes(moved, links[moved] & 255, covered, what)
        moves[action_of(n, s, move)] = entry
    if not s.merci:
        return
    for target in range(piles):
        short_loop()
        scratch[target] = _bytes(i64(0), i64(0), _top_row(s, target), i64(_MERCI))
    for moved in range(1, s.edge[piles] + 1 - piles):
        link = i64(links[moved])
        targets = merci_targets(s, link >> 24, 1 + (link & 0xFF00 != 0))
        block, entry = n.merci + (link >> 16 & 255) * piles, moved | (link & 255) << 8
        for target in range(piles):
            short_loop()
            moves[index(block + target)] = (entry | scratch[target]) * (targets >> target & 1)


@inline
def _write_table(s: State, table: Array) -> None:
    empty = count_bits(empty_piles(s))
    table[0], table[1] = s.stock, s.stock > 0
    table[2], table[3] = height(s, i64(s.piles)), s.home
    table[4], table[5] = empty, empty > 0
    table[6], table[7] = s.merci, s.merci > 0
    table[8], table[9] = s.decks, s.piles
    table[10], table[11], table[12] = s.both_ways, s.any_suit, s.runs
    table[13], table[14] = s.runs_to_empty, s.merci_own


@kernel
def write_graphs(
    numberings: Array,
    states: Array,
    scratch: Array,
    cards: Array,
    kinds: Array,
    links: Array,
    moves: Array,
    table: Array,
) -> None:
    """A row of each output for each state. `cards` and `kinds` are int64, the links int32."""
    card_bytes = cards.view(np.uint8)
    for row in range(len(states)):
        if row % _BLOCK == 0:  # clearing many rows at once also brings them into the cache
            rows = min(_BLOCK, len(states) - row)
            for words in (cards, kinds):
                clear_items(words, row * words.shape[1], rows * words.shape[1])
            for quads in (links, moves):
                clear_items(quads, row * quads.shape[1], rows * quads.shape[1])
        s, facts, linked = states[row], cards[row], links[row]
        prefetch(states, row + 1)
        _write_kinds(s, kinds[row])
        for pile in range(s.piles + 1):
            _write_pile(s, pile, kinds[row], facts, card_bytes[row], linked)
        _write_moves(numberings[0], s, linked, scratch, moves[row])
        _write_table(s, table[row])

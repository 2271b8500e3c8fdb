"""Describes a position as counts that a small network can judge.

Every count is read off the position as it stands: no move is tried, and the order of the stock
is never read. A pile is taken as a stack of *segments*, its longest runs. A card's *cover* says
how hard it is to reach, and its *gap* how many cards must go home before it can.

Stored weights depend on every detail here. A change is a new `features_version`, beside the old.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules
from solitaire_env.engine.jit import helper, inline
from solitaire_env.engine.machine import clear_items, count_bits, highest_bit, i64, lowest_bit
from solitaire_env.engine.state import (
    State,
    accepts,
    empty_piles,
    fits,
    from_top,
    has,
    height,
    hosts,
    lower_of_suit,
    top,
)

Work: TypeAlias = Any

# Covers, easiest first.
ON_TOP, IN_TOP_RUN, SECOND_TOP, IN_SECOND, IN_THIRD, DEEPER = range(6)
WASTE_TOP, WASTE_NEAR, IN_STOCK, WASTE_DEEP, GONE = range(6, 11)
_NOT_IN_WASTE = (1 << 4 * WASTE_TOP) - 1 | 15 << 4 * IN_STOCK
_COVER_COST = np.array([0, 1, 2, 3, 4, 6, 1, 4, 4, 8, 6])
_GAP_CLASS = np.array([0, 1, 2, 3, 3, 4, 4, 4, 5, 5, 5, 5, 5])
_RUN_LENGTHS = np.array([(n >= 2) + ((n >= 4) << 8) + ((n >= 7) << 16) for n in range(14)])
_URGENCY = np.array([16 >> min(gap, 4) for gap in range(13)])
# The columns of `by_cover`: cards by gap, segments by depth (under the cover of their best host),
# and waste cards (likewise).
_SEGMENT_COLUMN, _WASTE_COLUMN, _COLUMNS = 6, 9, 10

# name, shape, and how much one unit of it weighs as an input.
_FIELDS: list[tuple[str, tuple[int, ...], float]] = [
    ("home", (), 1 / 8),
    ("merci", (), 2),
    ("empty", (4,), 2),  # at least 1, 2, 3, 4 empty piles
    ("segments", (), 1 / 2),
    ("piles_by_segments", (6,), 1),
    ("lone_run_rank", (13,), 1),  # piles that are one run, by their deepest card
    ("top_rank", (13,), 1),
    ("break_rank", (13,), 1),  # cards that lie on one they do not continue
    ("long_runs", (3,), 1),
    ("turns", (), 1),  # breaks where the cards fit, and the run only changes direction
    ("rising", (), 1),  # runs whose top card is their highest
    ("hostless", (3,), 1),
    ("host_below", (3,), 1),
    ("over_lower", (3,), 1),  # segments over a lower card of any suit, own suit, or a ready one
    ("over_lower_by", (), 1 / 8),
    ("emptying", (3,), 1 / 2),  # the three piles nearest to empty, by a rough cost
    ("easy_piles", (3,), 1),
    ("easy_chain", (3,), 1),  # foundations whose next 1, 2, 3 cards are all in top runs
    ("suit_trouble", (4,), 1 / 8),  # sorted
    ("foundations", (3, 2), 1 / 2),  # lowest and highest, for each deck
    ("by_cover", (GONE, _COLUMNS), 1),
    # The rest, and the rows of `by_cover` from WASTE_TOP, are 0 without a stock.
    ("stock", (), 1 / 8),
    ("stock_left", (3,), 2),  # any, more than 8, more than 32
    ("waste", (), 1 / 4),
    ("waste_rank", (7,), 1 / 2),
    ("waste_order", (4,), 1 / 2),  # over a lower card of its suit; of any; fits on next; takes next
    ("waste_stuck", (), 1),  # over a lower card of its suit whose other copies are no easier
    ("waste_top", (3, 4), 1),  # ready; has a host; takes the card before it; rank / 4
    ("draw_odds", (3,), 1 / 4),  # 32nds: the next card goes home, on a pile, or either
    ("seen_chain", (), 1 / 4),  # cards that foundations can take before one that is in the stock
    ("waiting", (), 1),  # ranks of a suit with every copy that is not home in the waste
]
FEATURES = sum(int(np.prod(shape)) for _, shape, _ in _FIELDS)
WEIGHT = np.concatenate([np.full(shape, unit, np.float32).ravel() for _, shape, unit in _FIELDS])
PADDED = -(-FEATURES // 64) * 64


def _work_dtype() -> np.dtype[Any]:
    scratch = [
        # For each card, four bits to a cover, easiest first, and a bit set for each copy.
        ("covers", "i8", (56,)),
        ("hosts", "i8", (56,)),  # of each card, by the rules; `prepare` fills it
        ("first_segment", "i2", (33,)),
        ("segment_base", "i1", (156,)),
        ("segment_cards", "i8", (156,)),
    ]
    named = [(name, "u1", shape) for name, shape, _ in _FIELDS]
    fields = np.dtype([*named, ("padding", "u1", (PADDED - FEATURES + 8,)), *scratch], align=True)
    layout: Any = {name: field[:2] for name, field in dict(fields.fields or {}).items()}
    layout["counts"] = (np.dtype(("u1", PADDED)), 0)
    return np.dtype(layout)


# `counts` overlays the named features, as one array.
WORK = _work_dtype()
_WITHOUT_STOCK = dict(WORK.fields or {})["by_cover"][1] + WASTE_TOP * _COLUMNS


def feature_count(rules: Rules) -> int:
    """How many of the counts, from the first, can be other than 0."""
    return FEATURES if rules.cards > sum(rules.piles) else _WITHOUT_STOCK


def weigh(weights: Mapping[str, float]) -> NDArray[np.float32]:
    """A weight for each count: the one given for its name, or 0."""
    parts = [np.full(shape, weights.get(name, 0), np.float32).ravel() for name, shape, _ in _FIELDS]
    return np.concatenate(parts)


@helper
def prepare(s: State, w: Work) -> None:
    """Make `w` ready to describe positions with the rules of `s`."""
    for card in range(56):
        w.hosts[card] = hosts(s, 1 << card)


@inline
def _note_cover(w: Work, card: int, cover: int) -> None:
    copies = w.covers[card]
    w.covers[card] = copies + (copies & 7 << 4 * cover) + (1 << 4 * cover)


@inline
def _easiest(w: Work, cards: int) -> int:
    copies = w.covers[lowest_bit(cards) & 63]  # no card gives slot 0, which stays 0
    cards &= cards - 1
    while cards:
        copies |= w.covers[lowest_bit(cards)]
        cards &= cards - 1
    return lowest_bit(copies | 1 << 4 * GONE) >> 2


@inline
def _find_segments(s: State, w: Work) -> None:
    """Split the piles into segments, top first, and note every card's cover."""
    if s.stock:
        for card in range(4, 56):
            w.covers[card] = (1 << s.unseen[card]) - 1 << 4 * IN_STOCK
    else:
        clear_items(w.covers, 0, 56)
    found = turns = rising = 0
    for pile in range(i64(s.piles)):
        w.first_segment[pile] = first = found
        # No branch asks whether a segment ends here, since nothing could predict it.
        cards = way = i64(0)
        card = i64(s.cards[s.edge[pile + 1] - 1])
        for slot in range(s.edge[pile + 1] - 2, s.edge[pile] - 1, -1):
            below, depth = i64(s.cards[slot]), found - first
            _note_cover(w, card, min(2 * depth + (cards != 0), 2 + depth, DEEPER))
            cards |= 1 << card
            w.segment_base[found] = card
            w.segment_cards[found] = cards
            fitting, step = has(w.hosts[card], below), (below >> 2) - (card >> 2)
            goes_on = fitting & (step != -way)
            turns += fitting - goes_on
            rising += (way < 0) & ~goes_on
            found += 1 - goes_on
            card, cards, way = below, cards & -goes_on, step & -goes_on
    w.first_segment[s.piles] = w.segments = found
    w.turns, w.rising = turns, rising

    last = s.edge[s.piles + 1] - 1
    for depth in range(height(s, i64(s.piles))):
        cover = WASTE_TOP + (depth >= 2) + (WASTE_DEEP - WASTE_NEAR) * (depth >= 8)
        _note_cover(w, i64(s.cards[last - depth]), cover)


@inline
def _describe_piles(s: State, w: Work) -> None:
    first = second = third = i64(24)
    ready, both_ways, one_deck = s.ready, s.both_ways, s.decks == 1
    # Sums of at most 156 are kept 8 bits apart in a word, which stays in a register.
    long_runs = over_lower = host_below = hostless = over_lower_by = 0
    for pile in range(i64(s.piles)):
        start, stop = i64(w.first_segment[pile]), i64(w.first_segment[pile + 1])
        if start == stop:
            continue
        w.piles_by_segments[min(stop - start, 6) - 1] += 1
        w.top_rank[(top(s, pile) >> 2) - 1] += 1
        w.lone_run_rank[(w.segment_base[start] >> 2) - 1] += stop - start == 1
        below = cost = worst = i64(0)
        for segment in range(stop - 1, start - 1, -1):
            cards, base = w.segment_cards[segment], i64(w.segment_base[segment])
            depth, lowest, highest = min(segment - start, 2), lowest_bit(cards), highest_bit(cards)
            long_runs += _RUN_LENGTHS[count_bits(cards)]
            # Card by card, a run can also leave top first.
            takers = (w.hosts[highest] | (w.hosts[lowest] if both_ways else 0)) & ~cards
            cover = _easiest(w, takers & ~below if one_deck else takers)
            host_below += (takers & below != 0) << 8 * depth
            hostless += (cover == GONE) << 8 * depth
            w.by_cover[min(cover, GONE - 1), _SEGMENT_COLUMN + depth] += cover != GONE
            leaves = _COVER_COST[cover] & has(ready, lowest) - 1
            cost, worst = cost + 1 + leaves, max(worst, leaves)
            w.break_rank[(base >> 2) - 1] += below != 0
            by = max((highest >> 2) - (lowest_bit(below) >> 2), 0)
            over_lower += (by > 0) + ((below & lower_of_suit(highest) != 0) << 8)
            over_lower += (below & ready != 0) << 16
            over_lower_by += by
            below |= cards
        w.easy_piles[0] += worst == 0
        w.easy_piles[1] += worst <= 1
        w.easy_piles[2] += worst <= 2
        third = min(third, max(second, cost))
        second = min(second, max(first, cost))
        first = min(first, cost)
    w.emptying[0], w.emptying[1], w.emptying[2] = first, second, third
    w.over_lower_by = min(over_lower_by, 255)
    for i in range(3):
        w.long_runs[i], w.over_lower[i] = long_runs >> 8 * i, over_lower >> 8 * i
        w.host_below[i], w.hostless[i] = host_below >> 8 * i, hostless >> 8 * i


@inline
def _describe_foundations(s: State, w: Work) -> None:
    """Each foundation takes from `covers` the easiest copy that none ahead of it has taken."""
    for suit in range(4):
        trouble = 0
        for deck in range(i64(s.decks)):
            done = i64(s.foundation[suit, deck])
            hard = unseen = 1 << 13 - done
            for gap in range(13 - done):
                card = 4 * (done + gap + 1) + suit
                copies = w.covers[card]
                w.covers[card] = copies & copies - 1
                cover = lowest_bit(copies) >> 2
                w.by_cover[cover, _GAP_CLASS[gap]] += 1
                trouble += _COVER_COST[cover] * _URGENCY[gap]
                hard |= (cover > IN_TOP_RUN) << gap
                unseen |= (cover == IN_STOCK) << gap
            for length in range(3):
                w.easy_chain[length] += lowest_bit(hard) > length
            w.seen_chain += lowest_bit(unseen) if s.stock else 0
            w.foundations[deck, 0] = min(i64(w.foundations[deck, 0]), done) if suit else done
            w.foundations[deck, 1] = max(i64(w.foundations[deck, 1]), done)
        trouble >>= 2
        for place in range(4):
            held = i64(w.suit_trouble[place])
            w.suit_trouble[place], trouble = max(held, trouble), min(held, trouble)


@inline
def _describe_waste(s: State, w: Work) -> None:
    waste, tops = i64(s.piles), i64(0)
    for pile in range(waste):
        tops |= 1 << top(s, pile)
    wanted = accepts(s, tops)

    w.waste = size = height(s, waste)
    below = only_here = under = order = stuck = i64(0)
    for slot in range(s.edge[waste] + 1, s.edge[waste + 1]):
        card = i64(s.cards[slot])
        w.waste_rank[card >> 3] += 1
        cover = _easiest(w, w.hosts[card])
        w.by_cover[min(cover, GONE - 1), _WASTE_COLUMN] += cover != GONE
        lower = lower_of_suit(card)
        order += (below & lower != 0) + ((below & (1 << (card & ~3)) - 1 != 0) << 8)
        order += ((card + 4 == under) << 16) + ((card - 4 == under) << 24)
        stuck += only_here & lower != 0
        only_here |= (w.covers[card] & _NOT_IN_WASTE == 0) << card
        below, under = below | 1 << card, card
    for i in range(4):
        w.waste_order[i] = order >> 8 * i
    w.waste_stuck = stuck
    w.waiting = count_bits(only_here)
    for depth in range(min(size, 3)):
        card = from_top(s, waste, depth)
        w.waste_top[depth, 0] = has(s.ready, card)
        w.waste_top[depth, 1] = has(wanted, card)
        w.waste_top[depth, 2] = depth > 0 and fits(s, card, from_top(s, waste, depth - 1))
        w.waste_top[depth, 3] = card >> 4

    w.stock = s.stock
    w.stock_left[0], w.stock_left[1], w.stock_left[2] = s.stock > 0, s.stock > 8, s.stock > 32
    if s.stock:
        w.draw_odds[0] = _odds(s, s.ready)
        w.draw_odds[1] = _odds(s, wanted)
        w.draw_odds[2] = _odds(s, s.ready | wanted)


@inline
def _odds(s: State, cards: int) -> int:
    copies = 0
    while cards:
        copies += s.unseen[lowest_bit(cards)]
        cards &= cards - 1
    return int(np.float32(32 * copies) / np.float32(s.stock) + 0.5)


@helper
def describe(s: State, w: Work) -> None:
    """Fill `w.counts`."""
    clear_items(w.counts, 0, PADDED)
    w.home, w.merci = s.home, s.merci
    for i in range(min(count_bits(empty_piles(s)), 4)):
        w.empty[i] = 1
    _find_segments(s, w)
    _describe_piles(s, w)
    if s.stock or top(s, i64(s.piles)):
        _describe_waste(s, w)
    _describe_foundations(s, w)

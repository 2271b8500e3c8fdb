"""Which moves are legal, and what they do.

A move is one integer: its kind, its source and target piles, and a count. The waste is source
`s.piles`. For a merci the count says how far down the card is, 1 being the top.
"""

from ..rules import MAX_PILES
from .jit import helper, inline
from .machine import (
    add_after,
    i64,
    index,
    lowest_bit,
    matching_bits,
    meeting_bits,
    move_items,
    short_loop,
    wrapping_add,
    wrapping_subtract,
)
from .state import (
    LONGEST_RUN,
    SLOTS,
    Array,
    State,
    accepts,
    card_key,
    empty_piles,
    find_ready,
    fits,
    from_top,
    has,
    height,
    measure_run,
    pile_key,
    piles_accepting,
    top,
)

NO_MOVE = 0
DRAW, HOME, BUILD, MERCI = 1, 2, 3, 4

# Room for the moves of any position: two ways onto each pile or any run to an empty one, from
# every source, and every merci.
MOST_MOVES = 1 + (MAX_PILES + 1) * (1 + MAX_PILES * LONGEST_RUN) + 52 * MAX_PILES

# What `refusal` answers.
(
    ALLOWED,
    NO_STOCK,
    NO_CARD,
    NOT_READY,
    SAME_PILE,
    NO_RUNS,
    NOT_A_RUN,
    NO_RUN_TO_EMPTY,
    DOES_NOT_FIT,
    NO_MERCI,
    NOT_OWN_PILE,
    NO_CHANGE,
) = range(12)


def _pack(kind: int, source: int, target: int, count: int) -> int:
    return kind << 24 | source << 16 | target << 8 | count


def _unpack(move: int) -> tuple[int, int, int, int]:
    return move >> 24, move >> 16 & 255, move >> 8 & 255, move & 255


pack, unpack = inline(_pack), inline(_unpack)
pack_in_python, unpack_in_python = _pack, _unpack
DRAW_MOVE = _pack(DRAW, 0, 0, 1)


@inline
def movable(s: State, pile: int) -> int:
    """The most cards that may leave a pile as a unit."""
    return s.run[pile] if s.runs and pile < s.piles else min(s.run[pile], 1)


@inline
def merci_targets(s: State, pile: int, count: int) -> int:
    """The set of piles that the merci may take a card to."""
    targets = 1 << pile if s.merci_own else (1 << s.piles) - 1
    return targets & ~(1 << pile) if count == 1 else targets


@inline
def is_reversible(s: State, move: int) -> bool:
    """False where the move uses something up, so that no earlier position can come again."""
    kind, source, _, _ = unpack(move)
    return kind == BUILD and source < s.piles


@helper
def list_moves(s: State, moves: Array, every_empty_pile: bool) -> int:
    """Write the legal moves other than mercis, and return how many there are."""
    # Most piles have nothing to move. Sets of cards find the others with few branches.
    tops = seconds = found = sources = i64(0)
    for pile in range(i64(s.piles)):
        short_loop()
        tops |= 1 << top(s, pile)
    wanted = accepts(s, tops)
    if s.both_ways and s.decks == 1 and not s.any_suit:
        # The second card of a run fits its own pile's top, so it can move only if it fits two.
        for pile in range(i64(s.piles)):
            short_loop()
            seconds |= s.reach[pile] & ((0x101 << top(s, pile)) >> 4)
        wanted &= ~seconds | (tops << 4 & tops >> 4)
    for first in range(0, MAX_PILES, 8):
        sources |= meeting_bits(s.reach, first, wanted) << first
    sources |= (s.reach[MAX_PILES] & wanted != 0) << MAX_PILES
    sources &= (2 << s.piles) - 1

    ready = s.ready & (tops | 1 << top(s, i64(s.piles)))
    while ready:
        holders = matching_bits(s.top, ~0, lowest_bit(ready))
        ready &= ready - 1
        while holders:
            moves[index(found)] = pack(i64(HOME), lowest_bit(holders), i64(0), i64(1))
            found += 1
            holders &= holders - 1

    while sources:
        source = lowest_bit(sources)
        sources &= sources - 1
        cards = s.reach[source] & wanted
        while cards:
            card = lowest_bit(cards)
            cards &= cards - 1
            count = abs((card >> 2) - (top(s, source) >> 2)) + 1
            targets = piles_accepting(s, card) & ~(1 << source)
            while targets:
                moves[index(found)] = pack(i64(BUILD), source, lowest_bit(targets), count)
                found += 1
                targets &= targets - 1

    empty = empty_piles(s)
    while empty:
        for source in range(s.piles + 1):
            most = movable(s, source)
            for count in range(1, (most if s.runs_to_empty else min(most, 1)) + 1):
                short_loop()
                moves[index(found)] = pack(i64(BUILD), source, lowest_bit(empty), count)
                found += 1
        empty &= empty - 1 if every_empty_pile else 0

    if s.stock:
        moves[index(found)] = DRAW_MOVE
        found += 1
    return found


@helper
def add_mercis(s: State, moves: Array, found: int) -> int:
    """Write the legal mercis after the first `found` moves, and return the new total."""
    for source in range(i64(s.piles) if s.merci else 0):
        for count in range(1, height(s, source) + 1):
            targets = merci_targets(s, source, count)
            while targets:
                moves[index(found)] = pack(i64(MERCI), source, lowest_bit(targets), count)
                found += 1
                targets &= targets - 1
    return found


@helper
def refusal(s: State, move: int) -> int:
    """ALLOWED, or why a move between piles that exist is illegal."""
    kind, source, target, count = unpack(move)
    if kind == DRAW:
        return ALLOWED if s.stock else NO_STOCK
    if kind == MERCI and not s.merci:
        return NO_MERCI
    if not 1 <= count <= height(s, source):
        return NO_CARD
    if kind == HOME:
        return ALLOWED if has(s.ready, top(s, source)) else NOT_READY
    if kind == MERCI:
        if has(merci_targets(s, source, count), target):
            return ALLOWED
        return NO_CHANGE if target == source else NOT_OWN_PILE
    if source == target:
        return SAME_PILE
    if count > movable(s, source):
        return NOT_A_RUN if s.runs and source < s.piles else NO_RUNS
    if not top(s, target):
        return ALLOWED if count == 1 or s.runs_to_empty else NO_RUN_TO_EMPTY
    return ALLOWED if fits(s, from_top(s, source, count - 1), top(s, target)) else DOES_NOT_FIT


@inline
def _hashes_after_build(s: State, source: int, target: int, count: int) -> tuple[int, int]:
    left, joined = s.pile_hash[source], s.pile_hash[target]
    last, landing = height(s, source) - 1, height(s, target) + count - 1
    for i in range(count):
        short_loop()
        card = from_top(s, source, i)
        left = wrapping_subtract(left, card_key(card, last - i))
        joined = wrapping_add(joined, card_key(card, landing - i))
    return left, joined


@inline
def _layout_with(s: State, layout: int, pile: int, new_hash: int) -> int:
    return wrapping_add(wrapping_subtract(layout, pile_key(s.pile_hash[pile])), pile_key(new_hash))


@inline
def may_keep_layout(s: State, move: int) -> bool:
    """False if a reversible move cannot merely make its two piles change places."""
    _, source, target, count = unpack(move)
    return height(s, source) - count == height(s, target)


@inline
def layout_after(s: State, move: int) -> int:
    """What `s.layout` would be after a reversible move, which changes nothing else."""
    _, source, target, count = unpack(move)
    left, joined = _hashes_after_build(s, source, target, count)
    return _layout_with(s, _layout_with(s, s.layout, source, left), target, joined)


@helper
def _settle(s: State, pile: int, new_hash: int) -> None:
    if pile < s.piles:
        s.layout = _layout_with(s, s.layout, pile, new_hash)
    s.pile_hash[pile] = new_hash
    measure_run(s, pile)


@helper
def _carry(s: State, first: int, count: int, source: int, target: int) -> None:
    """Put the `count` cards from slot `first` on top of `target`, and close the gap."""
    for i in range(count):
        short_loop()
        s.hand[i] = s.cards[index(first + i)]
    end = i64(s.edge[target + 1])
    if target >= source:
        move_items(s.cards, first, s.cards, first + count, end - first - count)
        end -= count
    else:
        move_items(s.cards, end + count, s.cards, end, first - end)
    for i in range(count):
        short_loop()
        s.cards[index(end + i)] = s.hand[i]
    add_after(s.edge, source, -count)
    add_after(s.edge, target, count)


@inline
def _hash_of(s: State, pile: int) -> int:
    total, first = 0, s.edge[pile] + 1
    for depth in range(height(s, pile)):
        short_loop()
        total = wrapping_add(total, card_key(i64(s.cards[index(first + depth)]), depth))
    return total


@helper
def play(s: State, move: int) -> None:
    """Play a legal move."""
    kind, source, target, count = unpack(move)
    waste = i64(s.piles)
    first = s.edge[source + 1] - count
    if kind == DRAW:
        card = i64(s.cards[SLOTS - s.stock])
        s.stock -= 1
        s.unseen[card] -= 1
        turned = wrapping_add(s.pile_hash[waste], card_key(card, height(s, waste)))
        s.cards[s.edge[waste + 1]] = card
        s.edge[waste + 1] += 1
        _settle(s, waste, turned)
    elif kind == HOME:
        card = top(s, source)
        left = wrapping_subtract(s.pile_hash[source], card_key(card, height(s, source) - 1))
        move_items(s.cards, first, s.cards, first + 1, s.edge[waste + 1] - first - 1)
        add_after(s.edge, source, -1)
        _settle(s, source, left)
        deck = 0  # the first foundation that fits, which keeps them sorted
        while s.foundation[card & 3, deck] != (card >> 2) - 1:
            deck += 1
        s.foundation[card & 3, deck] += 1
        s.home += 1
        find_ready(s)
    elif kind == BUILD:
        left, joined = _hashes_after_build(s, source, target, count)
        _carry(s, first, count, source, target)
        _settle(s, source, left)
        _settle(s, target, joined)
    else:
        s.merci -= 1
        _carry(s, first, i64(1), source, target)
        _settle(s, source, _hash_of(s, source))
        _settle(s, target, _hash_of(s, target))

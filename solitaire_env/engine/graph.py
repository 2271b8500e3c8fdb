"""Writes the graph observation, which docs/graph.md describes. It never reads the stock's order.

Each row of facts is a few bytes, which are put together in a word and stored at once.
"""

from .actions import Numbering, action_of
from .jit import helper, inline, kernel
from .machine import clear_items, count_bits, i64
from .moves import DRAW, HOME, list_moves, merci_targets, movable, unpack
from .state import Array, State, accepts, empty_piles, fits, has, height, lower_of_suit, top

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
LINKS = ("under", "over", "kind", "pile")
MOVE_LINKS = ("moved", "uncovered", "covered", "type")
MOVE_TYPES = ("none", "draw", "home", "build", "to empty", "merci")
_DRAW, _HOME, _BUILD, _TO_EMPTY, _MERCI = range(1, 6)
_SHARED_BYTES = (1 << 8 * len(_SHARED)) - 1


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
        tops |= 1 << top(s, pile)
    placeable = accepts(s, tops)
    for suit in range(4):
        waiting_for = 0  # four bits a rank: how many of the suit's foundations would take it
        for deck in range(decks):
            waiting_for += 1 << 4 * s.foundation[suit, deck]
        home, wait = decks, 0
        for rank in range(1, 14):
            card, ready, lower_home = 4 * rank + suit, waiting_for & 15, i64(home == decks)
            waiting_for >>= 4
            home -= ready
            wait = (wait + 1) * (ready + lower_home == 0)
            first = _bytes(rank, ready, wait, has(placeable, card) * (home < decks))
            second = _bytes(i64(s.unseen[card]), home, i64(rank == 13), lower_home)
            kinds[card - 4] = first | second << 32


@inline
def _write_pile(s: State, pile: int, kinds: Array, cards: Array, links: Array) -> None:
    first, count, free = s.edge[pile] + 1, height(s, pile), i64(movable(s, pile))
    in_waste, row = i64(pile == s.piles), s.edge[pile] + 1 - pile
    buried = below = breaks = 0
    for level in range(count):
        card, depth = i64(s.cards[first + level]), count - 1 - level
        built = fits(s, card, below)
        place = _bytes(i64(depth == 0), i64(depth < free), in_waste, i64(0))
        cards[2 * (row + level)] = kinds[card - 4] & _SHARED_BYTES | place << 40
        position = _bytes(min(depth, 15), min(level, 15), i64(level == 0), i64(0))
        order = _bytes(
            built * (card < below),
            built * (card > below),
            i64(buried & (1 << (card & ~3)) - 1 != 0),
            i64(buried & lower_of_suit(card) != 0),
        )
        cards[2 * (row + level) + 1] = position | order << 32
        under, over = (row + level - 1) * (level > 0), (row + level + 1) * (depth > 0)
        links[row + level] = _bytes(under, over, card - 4, pile)
        buried, below = buried | 1 << card, card
    for level in range(count - 1, -1, -1):
        facts = cards[2 * (row + level) + 1]
        cards[2 * (row + level) + 1] = facts | min(breaks, 7) << 24
        breaks += facts >> 32 & 0xFFFF == 0


@helper
def _write_moves(n: Numbering, s: State, links: Array, scratch: Array, moves: Array) -> None:
    clear_items(moves, 0, len(moves))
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
        scratch[target] = _bytes(i64(0), i64(0), _top_row(s, target), i64(_MERCI))
    for moved in range(1, s.edge[piles] + 1 - piles):
        link = i64(links[moved])
        targets = merci_targets(s, link >> 24, 1 + (link & 0xFF00 != 0))
        block, entry = n.merci + (link >> 16 & 255) * piles, moved | (link & 255) << 8
        for target in range(piles):
            moves[block + target] = (entry | scratch[target]) * (targets >> target & 1)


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
    for row in range(len(states)):
        s, facts, linked = states[row], cards[row], links[row]
        _write_kinds(s, kinds[row])
        used = s.edge[s.piles + 1] - s.piles
        facts[0] = facts[1] = linked[0] = 0
        clear_items(facts, 2 * used, len(facts) - 2 * used)
        clear_items(linked, used, len(linked) - used)
        for pile in range(s.piles + 1):
            _write_pile(s, pile, kinds[row], facts, linked)
        _write_moves(numberings[0], s, linked, scratch, moves[row])
        _write_table(s, table[row])

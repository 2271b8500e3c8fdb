"""Cards that provably cannot be missed. A search sends one home and tries nothing else.

Take any win and strike the card from it. The rules below make sure that what remains is still a
win: each move onto the card can be replaced by a move home, and no other copy needed its place.
"""

from .jit import helper, inline
from .machine import i64
from .moves import HOME, NO_MOVE, pack
from .state import State, copies_home, has, top


@inline
def _all_home(s: State, card: int) -> bool:
    return card < 4 or copies_home(s, card) == s.decks


@inline
def _cannot_be_missed(s: State, card: int) -> bool:
    if s.both_ways:
        # The next card up can go home instead of onto this one, and so on by induction, but not
        # with a rising run on its back, and not if it is of another suit or a second copy.
        return not s.runs and not s.any_suit and s.decks == 1
    if not _all_home(s, card - 4):
        return False
    # Other suits' cards of the rank below must be able to go home instead.
    safe = True
    for suit in range(4 if s.any_suit else 0):
        safe &= _all_home(s, (card & ~3) - 8 + suit)
    return safe


@helper
def safe_move(s: State) -> int:
    """A move home that loses no win, or NO_MOVE."""
    for source in range(s.piles + 1):
        if has(s.ready, top(s, source)) and _cannot_be_missed(s, top(s, source)):
            return pack(i64(HOME), source, i64(0), i64(1))
    return i64(NO_MOVE)

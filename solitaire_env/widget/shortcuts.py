"""Finds a shorter way to the position in which a line ends, for a person to follow.

A move changes what one card lies on: the deepest card that it lifts. So the number of cards that
lie on the wrong thing is a lower bound on the moves still needed, which guides an A* search.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

from ..engine import board, calls
from ..engine.moves import DRAW, HOME, unpack_in_python
from ..engine.state import Array
from ..game import Game, state_of
from ..moves import Move

#: What a card lies on, and the card. It lies on another card, on 0 for the table, or on these.
Support: TypeAlias = tuple[int, int]
_WASTE, _HOME = -1, -2

_GREED = 1.5  # the weight of the lower bound: above 1, A* is quicker and may miss the shortest way
_POSITIONS_A_MOVE = 16
_STRETCH = 24


def shorter_line(game: Game, moves: list[Move]) -> list[Move]:
    """Moves that end where these do, pile order aside. Neither line has a draw or a merci."""
    start = state_of(game)
    scratch = board.clone(start)
    codes = [board.play(scratch, move) for move in moves]
    path = _shortcut(list(itertools.accumulate(codes, _after, initial=start)))
    # Where the whole line is too long to search, its stretches are not.
    for first in range(0, len(path), _STRETCH // 3):
        if stretch := path[first : first + _STRETCH + 1]:
            path[first : first + _STRETCH + 1] = _shortcut(stretch)

    # A shortcut may leave the piles in another order, so every move is found afresh.
    line, states = [], start
    for key in map(_key, path[1:]):
        line.append(next(code for code in _moves(states) if _key(_after(states, code)) == key))
        states = _after(states, line[-1])
    return board.to_moves(start, line)


def _shortcut(path: list[Array]) -> list[Array]:
    """The positions on a shorter way between the ends of the path, or the path if none is found."""
    surplus = _supports(path[0])
    surplus.subtract(_supports(path[-1]))
    surplus = Counter({support: count for support, count in surplus.items() if count})
    goal, seen, order = _key(path[-1]), set[tuple[int, int]](), itertools.count()
    queue: list[tuple[float, int, list[Array], Counter[Support], int, Support, Support]] = []
    way = path[:1]
    while len(seen) < _POSITIONS_A_MOVE * len(path):
        if (key := _key(way[-1])) == goal:
            return way
        if key not in seen:
            seen.add(key)
            misplaced = sum(count for count in surplus.values() if count > 0)
            for code, old, new in _changes(way[-1]):
                # No card returns to the waste, or from a foundation.
                if (old[0] == _WASTE and surplus[old] <= 0) or (
                    new[0] == _HOME and surplus[new] >= 0
                ):
                    continue
                left = misplaced - (old != new) * ((surplus[old] > 0) - (surplus[new] >= 0))
                if len(way) + left < len(path) - 1:
                    cost = len(way) + _GREED * left
                    heapq.heappush(queue, (cost, -next(order), way, surplus, code, old, new))
        if not queue:
            break
        _, _, way, surplus, code, old, new = heapq.heappop(queue)
        way, surplus = [*way, _after(way[-1], code)], surplus.copy()
        surplus[old] -= 1
        surplus[new] += 1
    return path


def _supports(states: Array) -> Counter[Support]:
    *tableau, waste = board.piles_of(states)
    supports = Counter((_WASTE, card) for card in waste)
    for pile in tableau:
        supports.update(zip(b"\0" + pile, pile, strict=False))
    for suit, tops in enumerate(states["foundation"][0].tolist()):
        supports.update((_HOME, 4 * rank + suit) for top in tops for rank in range(1, top + 1))
    return supports


def _changes(states: Array) -> Iterator[tuple[int, Support, Support]]:
    """Each move, with what its deepest card lies on before it and after it."""
    piles = [b"\0" + pile for pile in board.piles_of(states)]
    for code in _moves(states):
        kind, source, target, count = unpack_in_python(code)
        card = piles[source][-count]
        old = _WASTE if source == len(piles) - 1 else piles[source][-count - 1]
        yield code, (old, card), (_HOME if kind == HOME else piles[target][-1], card)


def _moves(states: Array) -> list[int]:
    codes = board.legal_codes(states, every_empty_pile=False).tolist()
    return [code for code in codes if unpack_in_python(code)[0] != DRAW]


def _after(states: Array, code: int) -> Array:
    states = board.clone(states)
    calls.try_move(states, code)
    return states


def _key(states: Array) -> tuple[int, int]:
    """Between two draws, the tableau and the number of cards home settle the whole position."""
    return states["layout"].item(), states["home"].item()

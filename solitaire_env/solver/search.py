"""Best-first search over every reachable position, pile order aside.

Positions with different numbers of cards in the stock cannot be compared, so each number has its
own queue, and the search sweeps over the queues, a few positions from each: a beam that widens for
as long as it runs. Nothing is ever dropped, so empty queues prove that there is no win.

Three sets of hashes steer it: the positions it has `reached`; `closed` ones, which it may not enter
since they are barred or known to be lost; and `winnable` ones, at which it can stop.
"""

from typing import Any, TypeAlias

import numpy as np

from ..engine.jit import helper, inline, kernel
from ..engine.machine import highest_bit, i64, move_items
from ..engine.moves import (
    MOST_MOVES,
    NO_MOVE,
    add_mercis,
    is_reversible,
    layout_after,
    list_moves,
    play,
)
from ..engine.safe_moves import safe_move
from ..engine.splitmix import mix
from ..engine.state import SLOTS, STATE, Array, State, is_won, position_hash, refresh
from ..engine.table import holds, is_new
from .heuristic import WEIGHTS, distance

SearchRecord: TypeAlias = Any

RUNNING, FOUND, EXHAUSTED, AT_LIMIT = range(4)
PRIORITIES = 4096
_LEVELS = 157
_CROWDS = 1 << 14

# Node 0 stands for "none". A node is stored as the move from its parent, and gets a row of
# `saved` only once it is expanded.
NODE = np.dtype(
    [("parent", "i4"), ("move", "i4"), ("next", "i4"), ("row", "i4"), ("depth", "i4")], align=True
)
SEARCH = np.dtype(
    [
        ("weights", WEIGHTS),
        ("prune", "?"),
        ("limit", "i8"),  # on `nodes`
        ("status", "i8"),
        ("nodes", "i8"),  # the last node made; when FOUND, the win
        ("rows", "i8"),
        ("waiting", "i8"),
        ("level", "i8"),
        ("turn", "i8"),
        ("lowest", "i8", (_LEVELS,)),  # no queue has a node of lower priority
        ("crowds", "u4", (_CROWDS,)),
        ("start", STATE),
        ("here", STATE),
        ("child", STATE),
    ],
    align=True,
)
_HEADER = 14


def row_size(s: State) -> int:
    """Bytes to save any position that follows this one. The stock is the start's."""
    return _HEADER + int(s["edge"][s["piles"] + 1]) + int(s["stock"])


@inline
def _save(s: State, row: Array) -> None:
    for suit in range(4):
        for deck in range(3):
            row[3 * suit + deck] = s.foundation[suit, deck]
    row[12], row[13] = s.merci, s.stock
    move_items(row, _HEADER, s.cards, 0, s.edge[s.piles + 1])


@helper
def _load(z: SearchRecord, row: Array) -> None:
    s = z.here
    for suit in range(4):
        for deck in range(3):
            s.foundation[suit, deck] = row[3 * suit + deck]
    s.merci, s.stock = row[12], row[13] & 255
    move_items(s.cards, 0, row, _HEADER, len(row) - _HEADER)
    move_items(s.cards, SLOTS - s.stock, z.start.cards, SLOTS - s.stock, s.stock)
    refresh(s)


@inline
def _enqueue(
    z: SearchRecord, nodes: Array, queues: Array, node: int, level: int, priority: int
) -> None:
    priority = min(priority, PRIORITIES - 1)
    nodes[node].next, queues[level, priority] = queues[level, priority], node
    z.lowest[level] = min(z.lowest[level], priority)
    z.waiting += 1


@inline
def _dequeue(z: SearchRecord, nodes: Array, queues: Array) -> int:
    """The next node of the sweep. One must be waiting."""
    while True:
        level, priority = z.level, z.lowest[z.level]
        while priority < PRIORITIES and not queues[level, priority]:
            priority += 1
        z.lowest[level] = priority
        if priority < PRIORITIES and z.turn < z.weights.turn * (1 if level else 8):
            node = i64(queues[level, priority])
            queues[level, priority] = nodes[node].next
            z.turn += 1
            z.waiting -= 1
            return node
        z.level, z.turn = level - 1 if level else i64(z.start.stock), 0


@inline
def _priority(z: SearchRecord, s: State, depth: int) -> int:
    w = z.weights
    estimate, look = distance(s, w)
    crowd = mix(look) & _CROWDS - 1
    z.crowds[crowd] += 1
    spent = z.start.merci - s.merci
    crowding = w.crowding * highest_bit(z.crowds[crowd])
    return estimate + w.merci * spent + (w.step * depth >> 2) + crowding


@inline
def _enter(reached: Array, closed: Array, position: int) -> bool:
    """Mark a position as reached, unless it was already or is closed."""
    return not holds(closed, position) and is_new(reached, position)


@inline
def _ends_search(s: State, winnable: Array) -> bool:
    return is_won(s) or holds(winnable, position_hash(s))


@inline
def _expand(
    z: SearchRecord,
    reached: Array,
    closed: Array,
    winnable: Array,
    nodes: Array,
    saved: Array,
    queues: Array,
    moves: Array,
) -> None:
    node = _dequeue(z, nodes, queues)
    n, s, level = nodes[node], z.here, z.level
    if n.row:
        # Its second time in the queue, for its mercis: they are many, and often not needed.
        _load(z, saved[n.row])
        count = add_mercis(s, moves, i64(0))
    else:
        if n.parent:
            _load(z, saved[nodes[n.parent].row])
            play(s, i64(n.move))
        z.rows += 1
        n.row = z.rows
        _save(s, saved[n.row])
        moves[0], count = safe_move(s) if z.prune else NO_MOVE, 1
        if moves[0] == NO_MOVE:
            count = list_moves(s, moves, False)
            if s.merci:
                _enqueue(z, nodes, queues, node, level, z.lowest[level] + z.weights.merci)

    apart_from_layout = position_hash(s) ^ s.layout
    for i in range(count):
        move = i64(moves[i])
        quick = is_reversible(s, move)  # most lead back, and this finds out without playing them
        if quick and not _enter(reached, closed, apart_from_layout ^ layout_after(s, move)):
            continue
        z.child = s
        play(z.child, move)
        if not quick and not _enter(reached, closed, position_hash(z.child)):
            continue
        if z.nodes == z.limit:
            z.status = AT_LIMIT
            return
        z.nodes += 1
        child = nodes[z.nodes]
        child.parent, child.move, child.row, child.depth = node, move, 0, n.depth + 1
        if _ends_search(z.child, winnable):
            z.status = FOUND
            return
        priority = _priority(z, z.child, i64(child.depth))
        _enqueue(z, nodes, queues, z.nodes, i64(z.child.stock), priority)


@kernel
def advance(
    searches: Array,
    reached: Array,
    closed: Array,
    winnable: Array,
    nodes: Array,
    saved: Array,
    queues: Array,
    moves: Array,
    room: int,
) -> None:
    """Search until there are `room` more nodes or rows, or an array might overflow."""
    z = searches[0]
    nodes_end = min(max(z.nodes, 1) + room, min(len(nodes), len(reached) - 1) - MOST_MOVES)
    rows_end = min(z.rows + room, len(saved) - 1)
    if not z.nodes and nodes_end > 1:
        z.here = z.start
        z.nodes, z.level = 1, z.start.stock
        is_new(reached, position_hash(z.start))
        _enqueue(z, nodes, queues, z.nodes, z.level, i64(0))
        z.status = FOUND if _ends_search(z.start, winnable) else RUNNING
    while z.status == RUNNING and 0 < z.nodes < nodes_end and z.rows < rows_end:
        if z.waiting:
            _expand(z, reached, closed, winnable, nodes, saved, queues, moves)
        else:
            z.status = EXHAUSTED


@kernel
def hash_line(states: Array, line: Array, hashes: Array) -> None:
    """Play a line, writing the hash of the position before each move and after the last."""
    for i in range(min(len(line) + 1, len(hashes))):
        if i:
            play(states[0], i64(line[i - 1]))
        hashes[i] = position_hash(states[0]) or 1


@kernel
def shorten(states: Array, hashes: Array, moves: Array, line: Array) -> int:
    """Write a line along `hashes` that jumps ahead wherever one move can, and return its length.

    `states[0]` is the position of `hashes[0]`, and `states[1]` is scratch. Returns -1 if the
    hashes lead nowhere, which takes two positions with the same hash.
    """
    s, child = states[0], states[1]
    length = at = 0
    while at < len(hashes) - 1 and length < len(line):
        # A later position may have its piles in another order, so every move is found afresh.
        left = at
        for i in range(add_mercis(s, moves, list_moves(s, moves, False))):
            states[1] = s
            play(child, i64(moves[i]))
            key = position_hash(child) or 1
            for later in range(at + 1, len(hashes)):
                if hashes[later] == key:
                    at, line[length] = later, moves[i]
        if at == left:
            return -1
        play(s, i64(line[length]))
        length += 1
    return length

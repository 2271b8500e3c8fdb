"""The compiled part of a turn's search: the value network, and a best-first search with it."""

from typing import Any, TypeAlias

import numpy as np

from solitaire_env.engine.jit import arithmetic, helper, inline, kernel
from solitaire_env.engine.machine import (
    clear_items,
    highest_bit,
    i64,
    lowest_bit,
    move_items,
    nonzero_bits,
    wrapping_add,
)
from solitaire_env.engine.moves import (
    ALLOWED,
    DRAW_MOVE,
    NO_MOVE,
    is_reversible,
    layout_after,
    list_moves,
    play,
    refusal,
    unpack,
)
from solitaire_env.engine.safe_moves import safe_move
from solitaire_env.engine.splitmix import mix
from solitaire_env.engine.state import STATE, Array, State, position_hash
from solitaire_env.engine.table import holds, is_new

from ..counts.features import FEATURES, PADDED, WORK, Work, describe, prepare

Net: TypeAlias = Any
Node: TypeAlias = Any
Scratch: TypeAlias = Any
#: A search's NET, SCRATCH, NODEs, heap, table of positions, and room for a position's moves.
Memory: TypeAlias = tuple[Array, Array, Array, Array, Array, Array]

WIDE, NARROW = 128, 16
# Runs can be rearranged in countless ways that uncover nothing. So a position's priority has a
# novelty penalty: this many logits times log2 of the visits to its bucket.
_NOVELTY = 0.12
_BUCKETS = 1 << 12

#: The first layer's last unit skips the rest, so that the value has a linear part.
LAYER_SHAPES: dict[str, tuple[int, ...]] = {
    "first": (FEATURES, WIDE),
    "first_bias": (WIDE,),
    "hidden": (NARROW, WIDE),
    "hidden_bias": (NARROW,),
    "out": (NARROW,),
}
# Counts are compared 64 at a time, so their arrays are padded.
NET = np.dtype(
    [(name, "f4", shape) for name, shape in (LAYER_SHAPES | {"first": (PADDED, WIDE)}).items()]
)
NODE = np.dtype(
    [
        ("state", STATE),
        ("counts", "u1", (PADDED,)),
        ("sums", "f4", (WIDE,)),  # the first layer's, which a child updates by what has changed
        ("value", "f4"),
        ("priority", "f4"),
        ("parent", "i4"),
        ("move", "i4"),
    ],
    align=True,
)
SCRATCH = np.dtype(
    [
        ("work", WORK),
        ("changed", "u1", (PADDED,)),
        ("zeros", "u1", (PADDED,)),
        ("active", "f4", (WIDE,)),
        ("visits", "u4", (_BUCKETS,)),
    ]
)


@inline
def _write_counts(s: State, work: Work, out: Array) -> None:
    describe(s, work)
    move_items(out, 0, work.counts, 0, FEATURES)


@arithmetic
def _forward(net: Net, p: Scratch, node: Node, before: Array) -> None:
    """Set the node's value. Its `sums` come in as those for the counts `before`."""
    for i in range(len(p.changed)):
        p.changed[i] = node.counts[i] ^ before[i]
    for block in range(0, len(p.changed), 64):
        changed = nonzero_bits(p.changed, block)
        while changed:
            feature = np.uint64(block + lowest_bit(changed))
            changed &= changed - 1
            amount = np.float32(node.counts[feature]) - np.float32(before[feature])
            for i in range(WIDE):
                node.sums[i] += net.first[feature, i] * amount
    for i in range(WIDE):
        p.active[i] = max(node.sums[i], np.float32(0))
    value = node.sums[WIDE - 1]
    for unit in range(NARROW):
        total = net.hidden_bias[unit]
        for i in range(WIDE):
            total += net.hidden[unit, i] * p.active[i]
        value += max(total, np.float32(0)) * net.out[unit]
    node.value = value


@helper
def _send_safe_cards_home(s: State, line: Array, length: int) -> int:
    """Adds the moves to `line`, and returns its new length."""
    while True:
        move = safe_move(s)
        if move == NO_MOVE:
            return length
        play(s, move)
        line[length] = move
        length += 1


@inline
def _log_visits(p: Scratch, s: State) -> int:
    """Count a visit. A bucket's positions share their waste, foundations and cards under runs."""
    key = s.pile_hash[s.piles] ^ s.ready
    for pile in range(i64(s.piles)):
        key = wrapping_add(key, mix(i64(s.under[pile])))
    bucket = mix(key) & (_BUCKETS - 1)
    p.visits[bucket] += 1
    return highest_bit(p.visits[bucket])


@inline
def _push(heap: Array, size: int, nodes: Array, node: int) -> None:
    at = size
    while at and nodes[heap[(at - 1) >> 1]].priority < nodes[node].priority:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = node


@inline
def _pop(heap: Array, size: int, nodes: Array) -> int:
    """`size` is what the heap holds afterwards."""
    best, last, at = i64(heap[0]), heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and nodes[heap[child + 1]].priority > nodes[heap[child]].priority
        if nodes[heap[child]].priority <= nodes[last].priority:
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return best


def _search(memory: Memory, width: int, states: Array) -> tuple[int, int]:
    """Search from `states[0]` until `width` positions in a row are no better than the best.

    Returns the best node, and how many there are.
    """
    nets, scratches, nodes, heap, table, moves = memory
    net, p, root = nets[0], scratches[0], nodes[0]
    root.state = states[0]
    prepare(root.state, p.work)
    clear_items(table, 0, len(table))
    clear_items(p.visits, 0, _BUCKETS)
    _send_safe_cards_home(root.state, moves, i64(0))
    is_new(table, position_hash(root.state))
    _write_counts(root.state, p.work, root.counts)
    move_items(root.sums, 0, net.first_bias, 0, WIDE)
    _forward(net, p, root, p.zeros)
    heap[0] = best = i64(0)
    made = waiting = i64(1)
    while waiting and made < min(best + width, len(nodes)):
        waiting -= 1
        at = _pop(heap, waiting, nodes)
        parent = nodes[at]
        apart_from_layout = position_hash(parent.state) ^ parent.state.layout
        count = list_moves(parent.state, moves, False)
        for i in range(count):
            move = i64(moves[i])
            if move == DRAW_MOVE or made == len(nodes):
                continue
            quick = is_reversible(parent.state, move)
            if quick and holds(table, apart_from_layout ^ layout_after(parent.state, move)):
                continue
            child = nodes[made]
            child.state = parent.state
            play(child.state, move)
            _send_safe_cards_home(child.state, moves, count)
            if not is_new(table, position_hash(child.state)):
                continue
            child.parent, child.move = at, move
            _write_counts(child.state, p.work, child.counts)
            move_items(child.sums, 0, parent.sums, 0, WIDE)
            _forward(net, p, child, parent.counts)
            child.priority = child.value - _NOVELTY * _log_visits(p, child.state)
            if child.value > nodes[best].value:
                best = made
            _push(heap, waiting, nodes, made)
            made, waiting = made + 1, waiting + 1
    return best, made


# For Python, and for other kernels. Were the first to call the second, LLVM would reorder the
# network's sums once more, and `search-v0` would break some ties differently.
search, search_from = kernel(_search), helper(_search)


@kernel
def send_safe_cards_home(states: Array, moves: Array) -> int:
    """Writes the moves, and returns how many there are."""
    return _send_safe_cards_home(states[0], moves, i64(0))


@kernel
def postpone(states: Array, line: Array) -> int:
    """Drop from a line the moves that could follow it instead, and return its new length.

    A draw covers only the waste, so any other move can still be made once the card is known.
    `states[0]` is the start, and the two after it are scratch.
    """
    late, early, length = states[1], states[2], len(line)
    for i in range(length - 1, -1, -1):
        states[1] = states[0]
        for j in range(i):
            play(late, i64(line[j]))
        states[2] = late
        can_wait = unpack(i64(line[i]))[1] != late.piles and line[i] != safe_move(late)
        for j in range(i, length):
            move = i64(line[j + 1 if j + 1 < length else i])
            can_wait = can_wait and refusal(late, move) == ALLOWED
            if can_wait:
                play(late, move)
                play(early, i64(line[j]))
        if can_wait and position_hash(late) == position_hash(early):
            length -= 1
            move_items(line, i, line, i + 1, length - i)
    return length

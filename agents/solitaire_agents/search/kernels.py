"""Plans one turn: a best-first search for the best position in which to draw the next card."""

from typing import Any, TypeAlias

import numpy as np

from solitaire_env.engine.actions import move_of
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
    DRAW_MOVE,
    NO_MOVE,
    is_reversible,
    layout_after,
    list_moves,
    play,
)
from solitaire_env.engine.safe_moves import safe_move
from solitaire_env.engine.splitmix import mix
from solitaire_env.engine.state import STATE, Array, State, position_hash
from solitaire_env.engine.table import holds, is_new

from ..counts.features import PADDED, WORK, describe, prepare

Net: TypeAlias = Any
Node: TypeAlias = Any
Scratch: TypeAlias = Any

WIDE, NARROW = 128, 16
# The first layer's last unit skips the rest, so that the value has a linear part.
NET = np.dtype(
    [
        ("first", "f4", (PADDED, WIDE)),
        ("first_bias", "f4", (WIDE,)),
        ("hidden", "f4", (NARROW, WIDE)),
        ("hidden_bias", "f4", (NARROW,)),
        ("out", "f4", (NARROW,)),
    ]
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
_CROWDS = 1 << 12
# Runs can be rearranged in countless ways that uncover nothing. So a position waits longer to be
# expanded, by this much of a logit for each doubling of those found before that look like it.
_CROWDING = 0.12
_MOVE_COST = 0.005  # in logits, so that of two ways to one position the shorter is worth more
SCRATCH = np.dtype(
    [
        ("work", WORK),
        ("changed", "u1", (PADDED,)),
        ("active", "f4", (WIDE,)),
        ("crowds", "u4", (_CROWDS,)),  # how many positions found in this turn look alike
    ]
)


@arithmetic
def _judge(net: Net, p: Scratch, node: Node, before: Array) -> None:
    """Set the node's value. Its `sums` come in as those for the counts `before`."""
    for i in range(PADDED):
        p.changed[i] = node.counts[i] ^ before[i]
    for block in range(0, PADDED, 64):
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
def _crowd(p: Scratch, s: State) -> int:
    """Count a position in with those that have its waste, foundations and cards under runs."""
    look = s.pile_hash[s.piles] ^ s.ready
    for pile in range(i64(s.piles)):
        look = wrapping_add(look, mix(i64(s.under[pile])))
    look = mix(look) & _CROWDS - 1
    p.crowds[look] += 1
    return highest_bit(p.crowds[look])


@inline
def _push(heap: Array, size: int, nodes: Array, node: int) -> None:
    at = size
    while at and nodes[heap[at - 1 >> 1]].priority < nodes[node].priority:
        heap[at] = heap[at - 1 >> 1]
        at = at - 1 >> 1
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


@helper
def _search(
    net: Net, p: Scratch, nodes: Array, heap: Array, table: Array, moves: Array, width: int
) -> tuple[int, int]:
    """Search from `nodes[0].state` until `width` positions in a row are no better than the best.

    Returns the best node, and how many there are.
    """
    root = nodes[0]
    clear_items(table, 0, len(table))
    clear_items(p.crowds, 0, _CROWDS)
    _send_safe_cards_home(root.state, moves, i64(0))
    is_new(table, position_hash(root.state))
    describe(root.state, p.work)
    move_items(root.counts, 0, p.work.counts, 0, PADDED)
    move_items(root.sums, 0, net.first_bias, 0, WIDE)
    clear_items(p.work.counts, 0, PADDED)
    _judge(net, p, root, p.work.counts)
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
            describe(child.state, p.work)
            move_items(child.counts, 0, p.work.counts, 0, PADDED)
            move_items(child.sums, 0, parent.sums, 0, WIDE)
            _judge(net, p, child, parent.counts)
            child.priority = child.value - _CROWDING * _crowd(p, child.state)
            if child.value > nodes[best].value:
                best = made
            _push(heap, waiting, nodes, made)
            made, waiting = made + 1, waiting + 1
    return best, made


@kernel
def plan_turn(
    nets: Array,
    scratches: Array,
    nodes: Array,
    heap: Array,
    table: Array,
    moves: Array,
    width: int,
    states: Array,
) -> int:
    """Write to `moves` the line to the best position found and then a draw; return its length."""
    p = scratches[0]
    prepare(states[0], p.work)
    nodes[0].state = states[0]
    node, _ = _search(nets[0], p, nodes, heap, table, moves, width)
    depth = 0
    while node:
        heap[depth], node, depth = nodes[node].move, i64(nodes[node].parent), depth + 1
    nodes[0].state = states[0]
    s = nodes[0].state
    length = _send_safe_cards_home(s, moves, i64(0))
    for i in range(depth - 1, -1, -1):
        moves[length] = heap[i]
        play(s, i64(heap[i]))
        length = _send_safe_cards_home(s, moves, length + 1)
    moves[length] = DRAW_MOVE
    return length + 1


@kernel
def judge_actions(
    nets: Array,
    scratches: Array,
    nodes: Array,
    heap: Array,
    table: Array,
    moves: Array,
    width: int,
    numberings: Array,
    states: Array,
    asked: Array,
    values: Array,
) -> None:
    """Write to `values` the best that the rest of the turn reaches after each `asked` action.

    Where a card can safely go home first, the order of the moves matters little: it writes nothing.
    """
    if safe_move(states[0]) != NO_MOVE:
        return
    prepare(states[0], scratches[0].work)
    for action in range(len(asked)):
        move = move_of(numberings[0], states[0], action) if asked[action] else NO_MOVE
        if move == NO_MOVE:
            continue
        nodes[0].state = states[0]
        more = i64(move != DRAW_MOVE)
        if more:
            play(nodes[0].state, move)
        node, _ = _search(nets[0], scratches[0], nodes, heap, table, moves, more * width)
        values[action] = nodes[node].value - _MOVE_COST * more
        while node:
            values[action] -= _MOVE_COST
            node = i64(nodes[node].parent)


@kernel
def play_to_last_draw(
    nets: Array,
    scratches: Array,
    nodes: Array,
    heap: Array,
    table: Array,
    moves: Array,
    width: int,
    states: Array,
    luck: Array,
    stops: Array,
) -> None:
    """Play `states[0]` until its stock is empty, recording counts for training.

    `stops[turn, 0]` is where it drew. If `luck[turn]` is below 1, it picks a rival:
    `stops[turn, 1]` is another position that the search found, and `stops[turn, 2]` where the next
    turn would have stopped after that one and the same card.
    """
    net, p = nets[0], scratches[0]
    prepare(states[0], p.work)
    for turn in range(min(i64(states[0].stock), len(luck), len(stops))):
        nodes[0].state = states[0]
        best, made = _search(net, p, nodes, heap, table, moves, width)
        move_items(stops[turn, 0], 0, nodes[best].counts, 0, PADDED)
        states[0] = nodes[best].state
        play(states[0], i64(DRAW_MOVE))
        if not 0 <= luck[turn] < 1 or made == 1 or not states[0].stock:
            luck[turn] = 1
            continue
        # The better of two, so that close rivals come up more than blunders.
        first = int(luck[turn] * (made - 1))
        second = int(luck[turn] * 1e6) % (made - 1)
        first, second = first + (first >= best), second + (second >= best)
        rival = first if nodes[first].value > nodes[second].value else second
        move_items(stops[turn, 1], 0, nodes[rival].counts, 0, PADDED)
        nodes[0].state = nodes[rival].state
        play(nodes[0].state, i64(DRAW_MOVE))
        best, _ = _search(net, p, nodes, heap, table, moves, width)
        move_items(stops[turn, 2], 0, nodes[best].counts, 0, PADDED)

"""The kernels that `GameBatch` adds to those of the envs."""

import numpy as np

from ..cards import CARD_LIMIT, FIRST_CARD
from ..rules import MAX_DECKS
from .episode import (
    PLAYING,
    conclude,
    is_masked,
    take_action,
    take_move,
    withdraw_offers,
    write_mask,
)
from .jit import inline, kernel
from .machine import i64, index, move_items, multiply_high, prefetch, wrapping_add
from .moves import NO_MOVE, add_mercis, list_moves
from .splitmix import GAMMA, mix
from .state import SLOTS, Array, position_hash
from .visited import make_room

#: How far a rollout has come: its row, that row's moves so far, and its random numbers drawn.
PROGRESS = np.dtype([("row", "i8"), ("moves", "i8"), ("stream", "i8")])
_SLICE = 500_000  # moves between chances for Ctrl-C
_AHEAD = 12  # rows between a prefetch and its use


@inline
def _below(limit: int, stream: int) -> int:
    return multiply_high(mix(stream), limit)


@kernel
def reshuffle(episodes: Array, stream: int, next_cards: Array) -> None:
    """Shuffle each stock, whatever its order was, under the row's next card unless that is 0."""
    for row in range(len(episodes)):
        s, chosen = episodes[row].state, next_cards[row]
        slot = SLOTS
        for card in range(FIRST_CARD, CARD_LIMIT):
            # Copies too many are overwritten, or fall in the gap before the stock.
            for copy in range(1, MAX_DECKS + 1):
                s.cards[index(slot - copy)] = card
            slot -= s.unseen[card] - (card == chosen)
        s.cards[slot - 1] = chosen
        for last in range(SLOTS - 1, slot, -1):
            stream = wrapping_add(stream, GAMMA)
            here, there = index(last), index(slot + _below(last - slot + 1, stream))
            s.cards[here], s.cards[there] = s.cards[there], s.cards[here]


@kernel
def roll_out(
    settings: Array,
    episodes: Array,
    spans: Array,
    pool: Array,
    moves: Array,
    most: int,
    progresses: Array,
) -> bool:
    """Play up to `most` random open moves in each row, going on from where the last call stopped.

    Stops early after a slice of work, or returns False if the pool must be packed.
    """
    c, p, work = settings[0], progresses[0], 0
    while p.row < len(episodes):
        e, span = episodes[p.row], spans[p.row]
        withdraw_offers(e)
        while e.end == PLAYING:
            legal = left = list_moves(e.state, moves, False)
            if e.state.merci:
                left = add_mercis(e.state, moves, legal)
            stream, move = p.stream, i64(NO_MOVE)
            # A repeat is struck out when it is picked, which spares testing every move.
            while left:
                stream = wrapping_add(stream, GAMMA)
                pick = index(_below(left, stream))
                move = i64(moves[pick])
                if not is_masked(c, e, span, pool, move):
                    break
                left -= 1
                moves[pick] = moves[left]
            if not left:
                conclude(e, span, legal)
            if not left or p.moves == most:
                p.stream = stream
                break
            work += 1 + (span.count >> 6)
            if work > _SLICE or not make_room(span, pool, span.count):
                return work > _SLICE
            take_move(c, e, span, pool, move)
            p.moves, p.stream = p.moves + 1, stream
        p.row, p.moves = p.row + 1, 0
    return True


@kernel
def branch(
    settings: Array,
    episodes: Array,
    parents: Array,
    actions: Array,
    children: Array,
    spans: Array,
    pool: Array,
    moves: Array,
    no_mask: Array,
) -> None:
    """Make each child of its parent and an open action. Its visited list is the parent's."""
    for row in range(len(children)):
        prefetch(children, row + 2)
        children[row] = episodes[parents[row]]
        take_action(settings[0], children[row], spans[row], pool, actions[row])
        write_mask(settings[0], children[row], spans[row], pool, moves, no_mask)


@kernel
def write_keys(episodes: Array, keys: Array) -> None:
    """Hash each position. Rows may be of different deals, so the foundations must count too."""
    for row in range(len(episodes)):
        s, foundations = episodes[row].state, i64(0)
        # Only the three cache lines that are read: the layout lies just before `reach`.
        soon = episodes[min(row + _AHEAD, len(episodes) - 1)].state
        prefetch(soon.foundation, i64(0))
        prefetch(soon.reach, i64(-1))
        prefetch(soon.pile_hash, i64(s.piles))
        for suit in range(4):
            for deck in range(MAX_DECKS):
                foundations = foundations << 4 | s.foundation[suit, deck]
        keys[row] = position_hash(s) ^ mix(foundations)


@kernel
def copy_rows(
    episodes: Array,
    spans: Array,
    pool: Array,
    rows: Array,
    sources: Array,
    source_spans: Array,
    source_pool: Array,
) -> bool:
    """Overwrite `rows` with a source each, or all with the only one.

    Returns False, with no row changed, if the pool must be packed.
    """
    stride = i64(len(sources) > 1)
    for i in range(len(rows)):
        if not make_room(spans[rows[i]], pool, source_spans[i * stride].count):
            return False
    for i in range(len(rows)):
        prefetch(episodes, rows[min(i + 2, len(rows) - 1)])
        span, source_span = spans[rows[i]], source_spans[i * stride]
        episodes[rows[i]] = sources[i * stride]
        move_items(pool, span.at, source_pool, source_span.at, source_span.count)
        span.count = source_span.count
    return True

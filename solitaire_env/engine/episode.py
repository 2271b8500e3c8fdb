"""Episodes over the rules: repeat masking, rewards and endings, for both envs and `GameBatch`."""

from typing import Any, TypeAlias

import numpy as np

from .actions import NUMBERING, action_of, mark_mercis, move_of
from .dealing import DEALER, shuffle
from .jit import helper, inline
from .machine import (
    clear_items,
    equal_bits,
    fill_bytes,
    i64,
    index,
    lowest_bit,
    multiply_high,
    wrapping_add,
)
from .moves import (
    HOME,
    NO_MOVE,
    is_reversible,
    layout_after,
    list_moves,
    may_keep_layout,
    play,
    unpack,
)
from .splitmix import GAMMA, mix
from .state import STATE, Array, is_won, top
from .visited import Span, visit, was_visited

Episode: TypeAlias = Any
Settings: TypeAlias = Any

PLAYING, WON, LOST, WALLED_IN, ILLEGAL = range(5)
NO_DEAL = -1  # the deal of an episode that began from a position

_OFFERS = 16
EPISODE = np.dtype(
    [
        ("stream", "i8"),  # the SplitMix64 counter that picks deals
        ("deal", "i8"),
        ("steps", "i8"),
        ("card_reward", "f8"),
        ("last_move", "i4"),
        ("last_card", "i1"),  # the source's top card before that move
        ("end", "i1"),
        ("illegal", "?"),
        ("finished", "?"),  # the last step reported termination or truncation
        # The last mask's moves, or some of them: taking one needs no decoding and no checks.
        ("offered_actions", "i4", (_OFFERS,)),  # plus 1, so that 0 is none
        ("offered_moves", "i4", (_OFFERS,)),
        ("state", STATE),
    ],
    align=True,
)

SETTINGS = np.dtype(
    [
        ("dealer", DEALER),
        ("numbering", NUMBERING),
        ("step_limit", "i8"),
        ("move_cost", "f8"),
        ("pay_cards", "?"),
        ("mask_repeats", "?"),
        ("illegal_ends", "?"),
        ("illegal_raises", "?"),
        ("autoreset", "?"),
        ("ended_unchecked", "?"),  # an ended episode's action may be out of range
    ],
    align=True,
)

# The deals to draw from are one array: these three numbers, then the deals unless they are a range.
_FIRST, _STRIDE, _COUNT, _LISTED = range(4)


def deal_pool(deals: Any) -> Array:
    """The array for a range or a list of deals."""
    if isinstance(deals, range):
        return np.array([deals.start, deals.step if len(deals) > 1 else 0, len(deals)], np.int64)
    return np.array([0, 0, len(deals), *deals], np.int64)


@inline
def draw_deal(e: Episode, deals: Array) -> int:
    e.stream = wrapping_add(e.stream, GAMMA)
    pick = multiply_high(mix(e.stream), deals[_COUNT])
    return deals[_LISTED + pick] if len(deals) > _LISTED else deals[_FIRST] + pick * deals[_STRIDE]


@inline
def withdraw_offers(e: Episode) -> None:
    clear_items(e.offered_actions, 0, _OFFERS)


@inline
def begin(e: Episode, span: Span, deal: int) -> None:
    """Begin an episode in the position that `e.state` holds."""
    e.deal = deal
    e.card_reward = 1 / max(1, 52 * e.state.decks - e.state.home)
    e.steps = span.count = 0
    e.last_move, e.end = NO_MOVE, PLAYING
    e.illegal = e.finished = False
    withdraw_offers(e)


@inline
def begin_deal(c: Settings, e: Episode, span: Span, deal: int) -> None:
    e.state = c.dealer.blank
    shuffle(c.dealer, e.state, deal)
    begin(e, span, deal)


@inline
def is_masked(c: Settings, e: Episode, span: Span, pool: Array, move: int) -> bool:
    """Whether a legal move is masked as a repeat."""
    if not (c.mask_repeats and is_reversible(e.state, move)):
        return False
    if not span.count and not may_keep_layout(e.state, move):
        return False
    layout = layout_after(e.state, move)
    return (layout == e.state.layout) | was_visited(span, pool, layout)


@inline
def open_move(c: Settings, e: Episode, span: Span, pool: Array, action: int) -> int:
    """The move for an action that the mask allows, or NO_MOVE."""
    offers = equal_bits(e.offered_actions, 0, action + 1)
    if offers:
        return i64(e.offered_moves[lowest_bit(offers)])
    move = move_of(c.numbering, e.state, action)
    return NO_MOVE if is_masked(c, e, span, pool, move) else move


@inline
def take_move(c: Settings, e: Episode, span: Span, pool: Array, move: int) -> None:
    """Play an open move."""
    visit(span, pool, e.state.layout)
    span.count *= c.mask_repeats and is_reversible(e.state, move)
    e.last_move, e.last_card = move, top(e.state, unpack(move)[1])
    play(e.state, move)


@inline
def take_action(c: Settings, e: Episode, span: Span, pool: Array, action: int) -> float:
    """Take an action in range, and return its reward. `write_mask` must follow."""
    e.steps += 1
    e.illegal = False
    if e.end != PLAYING:
        return 0.0
    move = open_move(c, e, span, pool, action)
    if move == NO_MOVE:
        e.illegal = True
        if c.illegal_ends:
            e.end = ILLEGAL
        return 0.0 - c.move_cost
    take_move(c, e, span, pool, move)
    if c.pay_cards:
        return (e.card_reward if unpack(move)[0] == HOME else 0.0) - c.move_cost
    return is_won(e.state) - c.move_cost


@inline
def conclude(e: Episode, span: Span, legal: int) -> None:
    """End an episode that has no open move, and so many legal ones."""
    e.end = WON if is_won(e.state) else WALLED_IN if legal else LOST
    span.count = 0


@helper
def write_mask(c: Settings, e: Episode, span: Span, pool: Array, moves: Array, mask: Array) -> None:
    """Notice if the episode is over, and write the mask unless that array is empty."""
    s = e.state
    if e.end == PLAYING:
        clear_items(mask, 0, len(mask))
        withdraw_offers(e)
        any_open = s.merci > 0 and mark_mercis(c.numbering, s, moves, mask)
        legal, i = list_moves(s, moves, False), 0
        while i < legal and (len(mask) or not any_open):
            move = i64(moves[index(i)])
            is_open = not is_masked(c, e, span, pool, move)
            if len(mask):
                action = action_of(c.numbering, s, move)
                mask[index(action)] = is_open
                e.offered_actions[i & _OFFERS - 1] = (action + 1) * is_open
                e.offered_moves[i & _OFFERS - 1] = move
            any_open |= is_open
            i += 1
        if any_open:
            return
        conclude(e, span, legal)
    fill_bytes(mask, 1)

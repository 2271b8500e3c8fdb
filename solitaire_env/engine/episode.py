"""Episodes over the rules: repeat masking, rewards, endings and resets, for both envs.

Only moves within the tableau can lead back to an earlier position. So a row's `seen` lists just
the layouts it has left since its last move of another kind: seldom more than one vector of them.
"""

from typing import Any, TypeAlias

import numpy as np

from .actions import NUMBERING, action_of, mark_mercis, move_of
from .dealing import DEALER, shuffle
from .jit import inline, kernel
from .machine import (
    clear_items,
    equal_bits,
    fill_bytes,
    i64,
    lowest_bit,
    multiply_high,
    prefetch,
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
from .observation import write_flat
from .splitmix import GAMMA, mix
from .state import STATE, Array, is_won, refresh, top

Episode: TypeAlias = Any
Settings: TypeAlias = Any

PLAYING, WON, LOST, WALLED_IN, ILLEGAL = range(5)

# Orders for a row that is not stepping, besides a deal number. KEEP shows the row; SKIP does not.
SKIP, KEEP, NEXT_DEAL, GIVEN_POSITION = -4, -3, -2, -1

_OFFERS = 16
EPISODE = np.dtype(
    [
        ("stream", "i8"),  # the SplitMix64 counter that picks deals
        ("deal", "i8"),
        ("steps", "i8"),
        ("card_reward", "f8"),
        ("seen_count", "i8"),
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
        ("first_deal", "i8"),
        ("deal_stride", "i8"),
        ("deal_count", "i8"),
        ("step_limit", "i8"),
        ("move_cost", "f8"),
        ("pay_cards", "?"),
        ("mask_repeats", "?"),
        ("illegal_ends", "?"),
        ("illegal_raises", "?"),
        ("autoreset", "?"),
        ("flat", "?"),
    ],
    align=True,
)

# The rows of a batch's `flags` and `numbers` outputs.
TERMINATED, TRUNCATED, SUCCESS, WAS_ILLEGAL = range(4)
DEAL, END = range(2)


@inline
def _repeats(e: Episode, seen: Array, move: int) -> bool:
    if not is_reversible(e.state, move):
        return False
    if not e.seen_count and not may_keep_layout(e.state, move):
        return False
    layout = layout_after(e.state, move)
    found = i64(layout == e.state.layout)
    for first in range(0, e.seen_count, 8):
        found |= equal_bits(seen, first, layout) & (1 << min(e.seen_count - first, 8)) - 1
    return found != 0


@inline
def _open_move(c: Settings, e: Episode, seen: Array, action: int) -> int:
    """The move for an action that the mask allows, or NO_MOVE."""
    offers = equal_bits(e.offered_actions, 0, action + 1)
    if offers:
        return i64(e.offered_moves[lowest_bit(offers)])
    move = move_of(c.numbering, e.state, action)
    return NO_MOVE if c.mask_repeats and _repeats(e, seen, move) else move


@inline
def _start(c: Settings, e: Episode, deal_list: Array, deal: int) -> None:
    if deal == NEXT_DEAL:
        e.stream = wrapping_add(e.stream, GAMMA)
        pick = multiply_high(mix(e.stream), c.deal_count)
        deal = deal_list[pick] if len(deal_list) else c.first_deal + pick * c.deal_stride
    if deal == GIVEN_POSITION:
        refresh(e.state)
    else:
        e.state = c.dealer.blank
        shuffle(c.dealer, e.state, deal)
    e.deal = deal
    e.card_reward = 1 / max(1, 52 * e.state.decks - e.state.home)
    e.steps = e.seen_count = 0
    e.last_move, e.end = NO_MOVE, PLAYING
    e.illegal = e.finished = False


@inline
def _advance(c: Settings, e: Episode, seen: Array, action: int) -> float:
    """Take one action, and return its reward."""
    e.steps += 1
    e.illegal = False
    if e.end != PLAYING:
        return 0.0
    move = _open_move(c, e, seen, action)
    if move == NO_MOVE:
        e.illegal = True
        if c.illegal_ends:
            e.end = ILLEGAL
        return 0.0 - c.move_cost
    seen[e.seen_count] = e.state.layout
    e.seen_count = (e.seen_count + 1) * (c.mask_repeats and is_reversible(e.state, move))
    e.last_move, e.last_card = move, top(e.state, unpack(move)[1])
    play(e.state, move)
    if c.pay_cards:
        return (e.card_reward if unpack(move)[0] == HOME else 0.0) - c.move_cost
    return is_won(e.state) - c.move_cost


@inline
def _write_mask(c: Settings, e: Episode, seen: Array, moves: Array, mask: Array) -> None:
    """Write the mask, and notice if the episode is over."""
    s = e.state
    if e.end == PLAYING:
        clear_items(mask, 0, len(mask))
        clear_items(e.offered_actions, 0, _OFFERS)
        any_open = s.merci > 0 and mark_mercis(c.numbering, s, moves, mask)
        legal = list_moves(s, moves, False)
        for i in range(legal):
            move = i64(moves[i])
            is_open = not (c.mask_repeats and _repeats(e, seen, move))
            action = action_of(c.numbering, s, move)
            mask[action] = is_open
            e.offered_actions[i & _OFFERS - 1] = (action + 1) * is_open
            e.offered_moves[i & _OFFERS - 1] = move
            any_open |= is_open
        if any_open:
            return
        e.end = WON if is_won(s) else WALLED_IN if legal else LOST
    fill_bytes(mask, 1)


@inline
def _run(
    c: Settings,
    e: Episode,
    seen: Array,
    deal_list: Array,
    moves: Array,
    order: int,
    stepping: bool,
    observation: Array,
    mask: Array,
) -> float:
    """Take an action if `stepping`, and else start as `order` says. Write what the row shows."""
    reward = 0.0
    if stepping:
        reward = _advance(c, e, seen, order)
    elif order != KEEP:
        _start(c, e, deal_list, order)
    _write_mask(c, e, seen, moves, mask)
    if c.flat:
        write_flat(e.state, observation)
    if stepping:
        e.finished = e.end != PLAYING or e.steps >= c.step_limit
    return reward


@kernel
def run_one(
    settings: Array,
    episodes: Array,
    seen: Array,
    deal_list: Array,
    moves: Array,
    order: int,
    stepping: bool,
    observation: Array,
    mask: Array,
) -> tuple[float, int, bool, int, int, bool]:
    """Returns reward, end, illegal, deal, the move played, and whether `seen` must grow."""
    c, e = settings[0], episodes[0]
    playing = stepping and e.end == PLAYING
    reward = _run(c, e, seen[0], deal_list, moves[0], order, stepping, observation, mask)
    played = e.last_move if playing and not e.illegal else NO_MOVE
    return reward, e.end, e.illegal, e.deal, played, e.seen_count == seen.shape[1]


@kernel
def run_rows(
    settings: Array,
    episodes: Array,
    seen: Array,
    deal_list: Array,
    moves: Array,
    orders: Array,
    stepping: bool,
    observations: Array,
    masks: Array,
    rewards: Array,
    flags: Array,
    numbers: Array,
    first: int,
    stop: int,
) -> bool:
    """Run rows `first` to `stop`. Returns whether `seen` must grow before the next call."""
    c = settings[0]
    full = False
    for row in range(first, stop):
        coming = seen[min(row + 2, stop - 1)]
        prefetch(coming, 0)
        prefetch(coming, 7)
        e, order, acting = episodes[row], orders[row], stepping
        if not stepping and order == SKIP:
            continue
        if stepping and c.autoreset and e.finished:
            order, acting = NEXT_DEAL, False
        reward = _run(
            c, e, seen[row], deal_list, moves, order, acting, observations[row], masks[row]
        )
        if stepping:
            rewards[row] = reward
            flags[TERMINATED, row] = acting and e.end != PLAYING
            flags[TRUNCATED, row] = acting and e.steps >= c.step_limit
        flags[SUCCESS, row] = e.end == WON
        flags[WAS_ILLEGAL, row] = e.illegal
        numbers[DEAL, row] = e.deal
        numbers[END, row] = e.end
        full |= e.seen_count == seen.shape[1]
    return full


@kernel
def first_refused(settings: Array, episodes: Array, seen: Array, actions: Array) -> int:
    """The first row whose action must raise an error, or -1."""
    c = settings[0]
    for row in range(len(actions)):
        e = episodes[row]
        in_range = 0 <= actions[row] < c.numbering.size
        if (in_range and not c.illegal_raises) or (c.autoreset and e.finished):
            continue
        if not in_range:
            return row
        if e.end == PLAYING and _open_move(c, e, seen[row], actions[row]) == NO_MOVE:
            return row
    return -1

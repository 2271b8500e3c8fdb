"""The kernels that start and step episodes. An output that is empty is not written."""

from .episode import (
    NO_DEAL,
    PLAYING,
    WON,
    begin,
    begin_deal,
    draw_deal,
    open_move,
    take_action,
    write_mask,
)
from .jit import kernel
from .machine import i64, index, prefetch
from .moves import NO_MOVE
from .observation import write_flat
from .sharing import next_rows
from .state import Array
from .visited import make_room

# The rows of a batch's `flags` and `numbers` outputs.
TERMINATED, TRUNCATED, SUCCESS, WAS_ILLEGAL = range(4)
DEAL, END = range(2)
# What `prepare` answers, besides a row; and `step_one`, besides an ending.
READY, NO_ROOM = -1, -2
_AHEAD = 2


@kernel
def deal_rows(
    settings: Array, episodes: Array, spans: Array, rows: Array, deals: Array, drawn: bool
) -> None:
    """Start each row on its one of `deals`, or on one `drawn` from that `deal_pool`."""
    for i in range(len(rows)):
        e = episodes[rows[i]]
        begin_deal(settings[0], e, spans[rows[i]], draw_deal(e, deals) if drawn else deals[i])


@kernel
def place_rows(episodes: Array, spans: Array, rows: Array, states: Array) -> None:
    """Start each row from its one of `states`."""
    for i in range(len(rows)):
        e = episodes[rows[i]]
        e.state = states[i]
        begin(e, spans[rows[i]], i64(NO_DEAL))


@kernel
def prepare(settings: Array, episodes: Array, spans: Array, pool: Array, actions: Array) -> int:
    """Make room for a step. Returns READY, NO_ROOM, or the first row whose action is an error."""
    c = settings[0]
    for row in range(len(actions)):
        e, span = episodes[row], spans[row]
        if not make_room(span, pool, span.count):
            return NO_ROOM
        in_range = 0 <= actions[row] < c.numbering.size
        if in_range and not c.illegal_raises:
            continue
        if (c.autoreset and e.finished) or (c.ended_unchecked and e.end != PLAYING):
            continue
        if not in_range:
            return row
        if e.end == PLAYING and open_move(c, e, span, pool, actions[row]) == NO_MOVE:
            return row
    return READY


@kernel
def step_rows(
    job: Array,
    calls: Array,
    worker: int,
    settings: Array,
    episodes: Array,
    spans: Array,
    pool: Array,
    deals: Array,
    scratch: Array,
    actions: Array,
    only: Array,
    flats: Array,
    masks: Array,
    rewards: Array,
    flags: Array,
    numbers: Array,
) -> None:
    """Take `actions`, if there are any, and show every row, or `only` those marked there."""
    c, moves, count = settings[0], scratch[worker], len(episodes)
    first, stop = next_rows(job, calls, worker, count, i64(0))
    while first < stop:
        for number in range(first, stop):
            row = index(number)
            if len(only) and not only[row]:
                continue
            # Rows outgrow the processor's nearer caches, so ask for them ahead of time.
            prefetch(pool, spans[index(min(number + _AHEAD, count - 1))].at)
            prefetch(episodes, number + _AHEAD)
            prefetch(masks, number + _AHEAD)
            e, span = episodes[row], spans[row]
            acting, reward = len(actions) > 0, 0.0
            if acting and c.autoreset and e.finished:
                acting = False
                begin_deal(c, e, span, draw_deal(e, deals))
            if acting:
                reward = take_action(c, e, span, pool, actions[row])
            write_mask(c, e, span, pool, moves, masks[row])
            if flats.shape[1]:
                prefetch(flats, number + _AHEAD)
                write_flat(e.state, flats[row])
            if len(actions):
                ended, late = acting and e.end != PLAYING, acting and e.steps >= c.step_limit
                e.finished = ended or late
                rewards[row], flags[TERMINATED, row], flags[TRUNCATED, row] = reward, ended, late
            flags[SUCCESS, row], flags[WAS_ILLEGAL, row] = e.end == WON, e.illegal
            numbers[DEAL, row], numbers[END, row] = e.deal, e.end
        first, stop = next_rows(job, calls, worker, count, stop - first)


@kernel
def step_one(
    settings: Array,
    episodes: Array,
    spans: Array,
    pool: Array,
    scratch: Array,
    history: Array,
    stepping: bool,
    action: int,
    flat: Array,
    mask: Array,
) -> tuple[float, int, bool, int]:
    """Take the action if `stepping`, and show the row. Returns reward, end, illegal and deal.

    `history` holds the number of moves played, and then the moves. If it or the pool is full,
    nothing is done and the end is NO_ROOM.
    """
    c, e, span, reward = settings[0], episodes[0], spans[0], 0.0
    if stepping:
        if history[0] + 1 >= len(history) or not make_room(span, pool, span.count):
            return reward, i64(NO_ROOM), False, e.deal
        playing = e.end == PLAYING
        reward = take_action(c, e, span, pool, action)
        history[history[0] + 1] = e.last_move
        history[0] += playing and not e.illegal
    write_mask(c, e, span, pool, scratch[0], mask)
    if len(flat):
        write_flat(e.state, flat)
    if stepping:
        e.finished = e.end != PLAYING
    return reward, i64(e.end), e.illegal, e.deal

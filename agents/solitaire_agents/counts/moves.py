"""Lists the moves worth scoring in a batch of observations, each with its inputs to the network."""

import collections
from typing import Any

import numpy as np

from solitaire_env.engine.actions import Numbering, action_of
from solitaire_env.engine.jit import arithmetic, helper, inline, kernel
from solitaire_env.engine.machine import clear_items, i64, lowest_bit, move_items
from solitaire_env.engine.moves import (
    BUILD,
    DRAW,
    HOME,
    MERCI,
    list_moves,
    merci_targets,
    pack,
    play,
    unpack,
)
from solitaire_env.engine.observation import read_flat
from solitaire_env.engine.state import (
    Array,
    State,
    accepts,
    copies_home,
    empty_piles,
    fits,
    from_top,
    has,
    height,
    hosts,
    piles_accepting,
    top,
)

from .features import Work, describe, prepare

# What `_describe_move` writes, in order, and how much one unit of each weighs as an input.
_MOVE_FIELDS = {
    **dict.fromkeys(("draw", "home", "build", "merci"), 1),
    "open_moves": 1 / 4,
    "only_mercis_open": 1,
    "from_waste": 1,
    "rank": 1 / 8,
    "further_cards": 1 / 3,
    "empties_pile": 1,
    "leaves_card_it_fits": 1,
    "uncovers_ready_card": 1,
    "uncovers_card_with_host": 1,
    "is_ready": 1,
    "source_segments": 1 / 3,
    "piles_that_could_move_onto_uncovered": 1,
    "not_needed_as_host": 1,
    "copies_home": 1 / 2,
    "to_empty_pile": 1,
    "target_segments": 1 / 3,
    "builds_up": 1,
    "builds_down": 1,
    "covers_ready_card": 1,
    "stays_in_pile": 1,
}
MOVE_FEATURES = len(_MOVE_FIELDS)
MOVE_WEIGHT = np.array(list(_MOVE_FIELDS.values()), np.float32)
_COLUMN: Any = collections.namedtuple("Columns", _MOVE_FIELDS)(*range(MOVE_FEATURES))
IS_MERCI: int = _COLUMN.merci

LISTED, NO_ROOM, UNREADABLE = range(3)


@inline
def _segments(w: Work, pile: int) -> int:
    return w.first_segment[pile + 1] - w.first_segment[pile]


@helper
def _add_plausible_mercis(s: State, w: Work, moves: Array, found: int) -> int:
    """About a tenth of the mercis. A buried card goes where it fits, to an empty pile or, if it is
    wanted, to the top of its own. A top card, or one of a nearly tidy pile, goes out of the way."""
    tops = worst = next_worst = i64(0)
    for pile in range(i64(s.piles)):
        tops |= s.reach[pile]
        if _segments(w, pile) > _segments(w, worst):
            worst, next_worst = pile, worst
        elif next_worst == worst or _segments(w, pile) > _segments(w, next_worst):
            next_worst = pile
    wanted, empty = s.ready | hosts(s, tops), empty_piles(s)
    for source in range(i64(s.piles)):
        for count in range(1, height(s, source) + 1):
            card = from_top(s, source, count - 1)
            targets = 0
            if count == 1 or _segments(w, source) <= 3:
                targets = 1 << (next_worst if source == worst else worst)
            if count > 1:  # a top card can get to these piles without the merci
                targets |= piles_accepting(s, card) | empty & -empty
            if has(wanted, card) or s.merci_own:
                targets |= 1 << source
            targets &= merci_targets(s, source, count)
            while targets:
                moves[found] = pack(i64(MERCI), source, lowest_bit(targets), count)
                found += 1
                targets &= targets - 1
    return found


@inline
def _describe_move(s: State, w: Work, move: int, choices: int, out: Array) -> None:
    kind, source, target, count = unpack(move)
    clear_items(out, 0, MOVE_FEATURES)
    out[_COLUMN.draw + kind - DRAW] = 1
    out[_COLUMN.open_moves] = min(choices, 8)
    out[_COLUMN.only_mercis_open] = choices == 0
    if kind == DRAW:
        return
    card, under = from_top(s, source, count - 1), from_top(s, source, count)
    out[_COLUMN.from_waste] = source == s.piles
    out[_COLUMN.rank] = card >> 2
    out[_COLUMN.further_cards] = min(count - 1, 6)
    out[_COLUMN.empties_pile] = under == 0
    out[_COLUMN.leaves_card_it_fits] = fits(s, card, under)
    out[_COLUMN.uncovers_ready_card] = has(s.ready, under)
    out[_COLUMN.uncovers_card_with_host] = under != 0 and piles_accepting(s, under) != 0
    out[_COLUMN.is_ready] = has(s.ready, card)
    if source < s.piles:
        out[_COLUMN.source_segments] = min(_segments(w, source), 8)
        takes, movers = accepts(s, 1 << under), 0
        for pile in range(s.piles + 1):
            movers += (pile != source) & (takes & s.reach[pile] != 0)
        out[_COLUMN.piles_that_could_move_onto_uncovered] = movers
    if kind == HOME:
        out[_COLUMN.not_needed_as_host] = card < 8 or copies_home(s, card - 4) == s.decks
        out[_COLUMN.copies_home] = copies_home(s, card)
        return
    onto = top(s, target)
    out[_COLUMN.to_empty_pile] = onto == 0
    out[_COLUMN.target_segments] = min(_segments(w, target), 8)
    out[_COLUMN.builds_up] = fits(s, card, onto) and card > onto
    out[_COLUMN.builds_down] = fits(s, card, onto) and card < onto
    out[_COLUMN.covers_ready_card] = has(s.ready, onto)
    out[_COLUMN.stays_in_pile] = kind != BUILD and source == target


@arithmetic
def _subtract(after: Array, before: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = after[i] - before[i]


@inline
def _keep_open(n: Numbering, s: State, mask: Array, moves: Array, first: int, stop: int) -> int:
    kept = first
    for i in range(first, stop):
        move = i64(moves[i])
        moves[kept] = move
        kept += mask[action_of(n, s, move)] != 0
    return kept


@kernel
def list_candidates(
    numberings: Array,
    states: Array,
    work: Array,
    moves: Array,
    observations: Array,
    masks: Array,
    contexts: Array,
    starts: Array,
    actions: Array,
    inputs: Array,
) -> int:
    """Describe each row. Returns LISTED, or NO_ROOM if `actions` is too short.

    Row r gets `contexts[r]` and the candidates from `starts[r]` to `starts[r + 1]`: at least one,
    since the first action of the mask stands in where no move is open. `states` and `work` have
    two items each. Returns UNREADABLE if an observation is of no position.
    """
    n, s, after = numberings[0], states[0], states[1]
    width = contexts.shape[1]
    prepare(s, work[0])
    prepare(s, work[1])
    for row in range(len(observations)):
        if not read_flat(s, observations[row]):
            return UNREADABLE
        describe(s, work[0])
        move_items(contexts[row], 0, work[0].counts, 0, width)
        mask, at = masks[row], starts[row]
        found = choices = _keep_open(n, s, mask, moves, i64(0), list_moves(s, moves, False))
        if s.merci:
            listed = _add_plausible_mercis(s, work[0], moves, found)
            found = _keep_open(n, s, mask, moves, found, listed)
        if at + max(found, 1) > len(actions):
            return NO_ROOM
        for i in range(found):
            move = i64(moves[i])
            actions[at + i] = action_of(n, s, move)
            _describe_move(s, work[0], move, choices, inputs[at + i])
            states[1] = s
            play(after, move)
            describe(after, work[1])
            _subtract(work[1].counts, work[0].counts, inputs[at + i][MOVE_FEATURES:])
        if not found:
            clear_items(inputs[at], 0, MOVE_FEATURES + width)
            actions[at] = 0
            while actions[at] < len(mask) - 1 and not mask[actions[at]]:
                actions[at] += 1
        starts[row + 1] = at + max(found, 1)
    return LISTED

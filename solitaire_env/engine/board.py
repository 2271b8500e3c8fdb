"""Converts between the engine's records and the values that Python code holds."""

import dataclasses
import functools
from typing import Any

import numpy as np

from ..cards import CODES, NAMES
from ..errors import IllegalMoveError
from ..moves import Move
from ..rules import Rules
from . import calls
from . import moves as m
from .dealing import dealer_for
from .state import SLOTS, STATE, Array


def clone(records: Array) -> Array:
    """A copy of a record array. NumPy's own goes field by field, ten times slower."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


def set_state_copying_arrays(self: Any, state: dict[str, Any]) -> None:
    """The `__setstate__` of a class that holds arrays.

    Ray unpickles arrays as read-only views of memory that processes share. NumPy refuses to write
    to one, and a kernel writes to it unchecked, or is compiled a second time for it.
    """
    for name, value in state.items():
        vars(self)[name] = value.copy() if isinstance(value, np.ndarray) else value


def blank(rules: Rules) -> Array:
    """A state with the rules filled in, and no valid position yet."""
    return clone(dealer_for(rules)["blank"])


def dealt(rules: Rules, deal: int) -> Array:
    states = np.zeros(1, STATE)
    calls.deal(dealer_for(rules), states, deal)
    return states


def from_position(rules: Rules, position: dict[str, Any]) -> Array:
    """The state for a position that `check_position` has returned."""
    states = blank(rules)
    s = states[0]
    table = []
    for pile in (*position["tableau"], position["waste"]):
        table += [0, *(CODES[name] for name in pile)]
    stock = [CODES[name] for name in position["stock"]]
    s["cards"] = table + [0] * (SLOTS - len(table) - len(stock)) + stock
    s["stock"] = len(stock)
    s["merci"] = position["merci"]
    s["foundation"] = 0
    started = [0, 0, 0, 0]
    for card in sorted((CODES[name] for name in position["foundations"]), reverse=True):
        s["foundation"][card & 3, started[card & 3]] = card >> 2
        started[card & 3] += 1
    calls.derive(states)
    return states


def piles_of(states: Array) -> list[bytes]:
    """Each tableau pile's card codes, buried card first, and then the waste's."""
    s = states[0]
    return s["cards"][1 : s["edge"][s["piles"] + 1]].tobytes().split(b"\0")


def stock_of(states: Array) -> Array:
    """A view of the stock, next card first."""
    return states["cards"][0, SLOTS - int(states["stock"][0]) :]


def to_position(states: Array) -> dict[str, Any]:
    *tableau, waste = ([NAMES[card] for card in pile] for pile in piles_of(states))
    by_suit = enumerate(states["foundation"][0].tolist())
    return {
        "tableau": tableau,
        "foundations": [NAMES[4 * rank + suit] for suit, tops in by_suit for rank in tops if rank],
        "stock": [NAMES[card] for card in stock_of(states).tolist()],
        "waste": waste,
        "merci": int(states["merci"][0]),
    }


def legal_codes(states: Array, *, every_empty_pile: bool) -> Array:
    codes = np.empty(m.MOST_MOVES, np.int32)
    return codes[: calls.legal_moves(states, codes, every_empty_pile)]


def to_move(piles: list[bytes], code: int) -> Move:
    """The value of a move, given the piles that it is played from."""
    kind, source, _, count = m.unpack_in_python(code)
    return move_value(code, len(piles) - 1, piles[source][-count] if kind == m.MERCI else 0)


def played_move(states: Array, code: int, lifted: int = 0) -> Move | None:
    """The value of the move that has just led to a state, or None for NO_MOVE.

    A move home names the card `lifted`, if given, so that a picture can mark it.
    """
    if code == m.NO_MOVE:
        return None
    kind, _, target, _ = m.unpack_in_python(code)
    piles = piles_of(states)
    move = move_value(code, len(piles) - 1, piles[target][-1] if kind == m.MERCI else 0)
    return dataclasses.replace(move, card=NAMES.get(lifted)) if kind == m.HOME else move


@functools.lru_cache(maxsize=1 << 15)
def move_value(code: int, waste: int, merci_card: int) -> Move:
    """The value of a move, given the waste's place after the piles and a merci's card."""
    kind, source, target, count = m.unpack_in_python(code)
    if kind == m.DRAW:
        return Move("draw")
    if kind == m.MERCI:
        return Move("merci", target=target + 1, card=NAMES[merci_card])
    origin = None if source == waste else source + 1
    return Move("home", origin) if kind == m.HOME else Move("build", origin, target + 1, count)


def to_moves(states: Array, codes: list[int]) -> list[Move]:
    """The values of a line of legal moves from a state, which is left as it is."""
    states = clone(states)
    line = []
    for code in codes:
        line.append(to_move(piles_of(states), code))
        calls.try_move(states, code)
    return line


def play(states: Array, move: Move) -> int:
    """Play a move and return its code, or raise an error that says why it is illegal."""
    try:
        return _play(states, move)
    except IllegalMoveError as reason:
        raise IllegalMoveError(f"cannot play {move}: {reason}") from None


def refusal_reason(states: Array, move: Move) -> str:
    """Why a move is illegal, or "" if it is legal."""
    try:
        _play(clone(states), move)
    except IllegalMoveError as reason:
        return str(reason)
    return ""


def _play(states: Array, move: Move) -> int:
    piles = piles_of(states)
    code = _to_code(piles, move, merci_left=bool(states["merci"][0]))
    reason = calls.try_move(states, code)
    if reason != m.ALLOWED:
        raise IllegalMoveError(_explain(states[0], piles, code, reason))
    return code


def _to_code(piles: list[bytes], move: Move, *, merci_left: bool) -> int:
    waste = len(piles) - 1
    for pile in (move.source, move.target):
        if pile is not None and not 1 <= pile <= waste:
            raise IllegalMoveError(f"the piles are 1 to {waste}")
    source = waste if move.source is None else move.source - 1
    if move.kind == "draw":
        return m.DRAW_MOVE
    if move.kind == "home":
        if move.count != 1:
            raise IllegalMoveError(f"only the top card of {_place(piles, source)} can go home")
        return m.pack_in_python(m.HOME, source, 0, 1)
    if move.target is None:
        raise IllegalMoveError(f"the {move.kind} takes a card only to a pile")
    target = move.target - 1
    if move.kind == "build":
        return m.pack_in_python(m.BUILD, source, target, min(max(move.count, 0), 255))
    card = CODES[str(move.card)]
    for source, cards in enumerate(piles[:waste]):
        if card in cards:
            return m.pack_in_python(m.MERCI, source, target, len(cards) - cards.index(card))
    if merci_left:
        raise IllegalMoveError(f"{move.card} is not in the tableau")
    return m.pack_in_python(m.MERCI, 0, target, 0)


def _place(piles: list[bytes], source: int) -> str:
    return "the waste" if source == len(piles) - 1 else f"pile {source + 1}"


def _explain(s: Any, piles: list[bytes], code: int, reason: int) -> str:
    _, source, target, count = m.unpack_in_python(code)
    cards, place = piles[source], _place(piles, source)
    card = NAMES[cards[-count]] if 1 <= count <= len(cards) else ""
    onto = NAMES[piles[target][-1]] if piles[target] else ""
    way = "up or down" if s["both_ways"] else "down"
    building = f"piles build {way} by one rank" + ("" if s["any_suit"] else ", in suit")
    return {
        m.NO_STOCK: "the stock is empty",
        m.NO_CARD: f"{place} has {len(cards)} to move, not {count}"
        if cards
        else f"{place} is empty",
        m.NOT_READY: f"no foundation is ready for {card}",
        m.SAME_PILE: "cards must go to another pile",
        m.NO_RUNS: f"cards leave {place} one at a time",
        m.NOT_A_RUN: f"the top {count} cards of {place} are not a run",
        m.NO_RUN_TO_EMPTY: "an empty pile takes one card, not a run",
        m.DOES_NOT_FIT: f"{card} does not go on {onto}: {building}",
        m.NO_MERCI: "no merci move is left",
        m.NOT_OWN_PILE: f"the merci takes {card} only to the top of its own pile, {source + 1}",
        m.NO_CHANGE: f"{card} is on top of {place} already",
    }[reason]

"""Checks of arguments that several modules share, and the wording of values in messages."""

import math
import numbers
import operator
import reprlib
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from ..errors import SolitaireError

RngLike: TypeAlias = np.random.Generator | int | None


def brief(value: object) -> str:
    """A repr short enough for a one-line message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return reprlib.repr(value)


def counted(number: float, noun: str) -> str:
    """Such as "1 move" or "1,200 moves"."""
    return f"{number:,g} {noun}{'' if number == 1 else 's'}"


def whole_number(
    name: str,
    value: Any,
    low: int,
    high: int | None = None,
    error: type[SolitaireError] = SolitaireError,
) -> int:
    """`value` as an int from `low` to `high`. NumPy integers pass; bools and floats do not."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise error(f"{name} must be a whole number {span}, not {brief(value)}")
    return number


def finite_number(name: str, value: Any, *, positive: bool = False) -> float:
    """`value` as a float. Bools, infinities and NaN do not pass."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not real or not math.isfinite(value) or (positive and value <= 0):
        kind = "a number above 0" if positive else "a finite number"
        raise SolitaireError(f"{name} must be {kind}, not {brief(value)}")
    return float(value)


def one_of(
    name: str, value: Any, choices: Collection[str], error: type[SolitaireError] = SolitaireError
) -> str:
    """`value`, if it is one of the `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise error(f"{name} must be one of {', '.join(choices)}, not {brief(value)}")
    return value


def as_generator(rng: RngLike) -> np.random.Generator:
    if isinstance(rng, np.random.Generator):
        return rng
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise SolitaireError(
            f"rng must be a NumPy Generator, a seed or None, not {brief(rng)}"
        ) from None

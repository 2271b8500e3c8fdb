"""What is said of a player that raises or returns nonsense."""

import traceback
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

from .report import Report


class PlayerError(SolitaireError):
    """A player raised, or returned something that is no action.

    `deal` and `move` (from 1) say where, and `report` holds the games that had finished. Under
    `compare`, `reports` has those of every player, by name.
    """

    deal: int
    move: int
    report: Report
    reports: dict[str, Report]


class NonsenseError(Exception):
    """Its message says what a player returned in place of actions."""


class Failure(NamedTuple):
    """A player's failure as plain values: its own exception might not survive pickling."""

    deal: int
    move: int
    problem: str
    trace: str

    @classmethod
    def of(cls, error: BaseException, deal: int, move: int) -> "Failure":
        if isinstance(error, NonsenseError):
            return cls(deal, move, str(error), "")
        if isinstance(error, SolitaireError):
            problem = f"stopped: {error}"
        else:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            said = f": {str(error)[:300]}" if str(error) else ""
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            problem = f"raised {type(error).__name__}{said} ({place})"
        return cls(deal, move, problem, "".join(traceback.format_exception(error)))

    def to_error(self, name: str) -> PlayerError:
        error = PlayerError(f"on deal {self.deal}, move {self.move}, {name} {self.problem}")
        error.deal, error.move = self.deal, self.move
        if self.trace:
            error.add_note(f"\nThe player's own error:\n{self.trace}")
        return error


def checked_actions(returned: Any, shape: tuple[int, ...], actions: int) -> NDArray[np.int64]:
    """What a player returned, if that is whole numbers of this shape within the action space."""
    try:
        array = np.asarray(returned)
    except (TypeError, ValueError, RuntimeError):
        array = np.asarray(None)
    if array.shape != shape or array.dtype.kind not in "iu":
        is_array = array.ndim > 0 and hasattr(returned, "shape")
        got = f"{array.dtype} of shape {array.shape}" if is_array else brief(returned)
        wanted = f"a whole number for each row, of shape {shape}" if shape else "a whole number"
        raise NonsenseError(f"returned {got}, not {wanted}")
    outside = (array < 0) | (array >= actions)
    if outside.any():
        raise NonsenseError(f"returned {array[outside][0]}, and the actions are 0 to {actions - 1}")
    return array.astype(np.int64)

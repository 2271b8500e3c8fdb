"""What every kind of observation provides."""

import abc
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from ..engine import board
from ..engine.state import Array
from ..errors import FormatError, SolitaireError
from ..formats.positions import check_position
from ..rules import Rules


class ObservationKind(abc.ABC):
    """One way to show the positions of some rules: an array, or a dict of arrays."""

    #: Whether the env's step kernel writes it. Other kinds are written by `write`, afterwards.
    written_by_step: ClassVar[bool] = False
    __setstate__ = board.set_state_copying_arrays

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.space: Any = self._space()

    @abc.abstractmethod
    def _space(self) -> spaces.Space[Any]:
        """The space of one observation."""

    @abc.abstractmethod
    def write(self, states: Array, out: Any) -> None:
        """Fill what `empty` made with the observation of each of the engine's states."""

    @abc.abstractmethod
    def _read(self, observation: Any) -> Array:
        """The state that an observation of the right shape shows."""

    def empty(self, count: int) -> Any:
        """Room for a batch of observations."""
        return np.empty((count, *self.space.shape), self.space.dtype)

    def observe(self, states: Array) -> Any:
        """A new batch, with the observation of each state."""
        out = self.empty(len(states))
        self.write(states, out)
        return out

    def read(self, observation: Any) -> Array:
        """The state that one observation shows, with the unseen cards sorted."""
        return self._read(self.checked(observation))

    def read_each(self, batch: Any, count: int) -> Array:
        """The states that a checked batch of so many observations shows."""
        states = board.blank(self.rules).repeat(count)
        for row in range(count):
            states[row] = self._read(take(batch, row))[0]
        return states

    def checked(self, given: Any, *, batch: bool = False) -> Any:
        """One observation or a batch as arrays, refused if they are not numbers of its shape."""
        return self._array("an observation", given, self.space.shape, batch)

    def _array(self, name: str, given: Any, shape: tuple[int, ...], batch: bool) -> Array:
        seen = np.asarray(given)
        if seen.shape[batch:] != shape or seen.dtype.kind not in "iuf":
            wanted = f"(n, {', '.join(map(str, shape))}) in a batch" if batch else shape
            raise SolitaireError(
                f"{name} of {self.rules} is numbers of shape {wanted}, "
                f"not {seen.dtype} of shape {seen.shape}"
            )
        return seen

    def _state_at(self, position: dict[str, Any]) -> Array:
        return board.from_position(self.rules, check_position(self.rules, position))

    def _no_position(self) -> FormatError:
        return FormatError(f"the observation shows no position of {self.rules}")


def take(observations: Any, rows: Any) -> Any:
    """A copy of one row or some rows of a batch of any kind. `None` makes a batch of one."""
    if isinstance(observations, dict):
        return {key: take(array, rows) for key, array in observations.items()}
    return np.require(observations[rows], requirements="O")

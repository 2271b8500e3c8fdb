"""The `flat` observation: one vector of floats."""

import numpy as np
from gymnasium import spaces

from ..engine import board, calls
from ..engine.observation import flat_sections
from ..engine.state import Array
from ..errors import FormatError
from .kind import ObservationKind


class Flat(ObservationKind):
    written_by_step = True

    def _space(self) -> spaces.Box:
        return spaces.Box(0, 1, (sum(flat_sections(self.rules).values()),), np.float32)

    def write(self, states: Array, out: Array) -> None:
        calls.observe_flats(states, out)

    def _read(self, observation: Array) -> Array:
        return self.read_each(observation[None], 1)

    def read_each(self, batch: Array, count: int) -> Array:
        states = board.blank(self.rules).repeat(count)
        flats = np.require(batch, np.float32, ("C", "W"))
        row = calls.load_flats(states, flats, np.empty(flats.shape[1], np.float32))
        if row >= 0:
            raise FormatError(f"observation {row} shows no position of {self.rules}: is it scaled?")
        return states

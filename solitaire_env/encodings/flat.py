"""The `flat` observation: one vector of floats."""

import numpy as np
from gymnasium import spaces

from ..engine import board, calls
from ..engine.observation import flat_sections
from ..engine.state import Array
from .kind import ObservationKind


class Flat(ObservationKind):
    written_by_step = True

    def _space(self) -> spaces.Box:
        return spaces.Box(0, 1, (sum(flat_sections(self.rules).values()),), np.float32)

    def write(self, states: Array, out: Array) -> None:
        calls.observe_flats(states, out)

    def _read(self, observation: Array) -> Array:
        state = board.blank(self.rules)
        if not calls.load_flat(state, np.array(observation, np.float32)):
            raise self._no_position()
        return state

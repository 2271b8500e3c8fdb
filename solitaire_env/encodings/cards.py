"""The `cards` observation: a token for each card, for attention models."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ..cards import FIRST_CARD, NAMES
from ..engine import calls
from ..engine.observation import FOUNDATION, MERCI_TOKEN, TABLEAU, UNSEEN, WASTE
from ..engine.state import Array
from .kind import ObservationKind


class Cards(ObservationKind):
    def _space(self) -> spaces.Box:
        rules = self.rules
        last_pile = max(len(rules.piles), 4 * rules.decks) - 1
        high = np.tile([52, MERCI_TOKEN, last_pile, rules.cards], (rules.cards + 1, 1))
        return spaces.Box(0, high, dtype=np.int32)

    def write(self, states: Array, out: Array) -> None:
        calls.observe_tokens(states, out.reshape(len(out), out.shape[1] * out.shape[2]))

    def _read(self, observation: Array) -> Array:
        if not np.isfinite(observation).all():
            raise self._no_position()
        position: dict[str, Any] = {"foundations": [], "stock": [], "waste": []}
        position["tableau"] = tableau = [list[str]() for _ in self.rules.piles]
        tokens = observation.astype(np.int64).tolist()
        for card, zone, pile, depth in sorted(tokens, key=lambda token: -token[3]):
            name = NAMES.get(card + FIRST_CARD, str(card))
            if zone == TABLEAU and 0 <= pile < len(tableau):
                tableau[pile].append(name)
            elif zone == MERCI_TOKEN:
                position["merci"] = depth
            elif zone in (WASTE, UNSEEN):
                position["waste" if zone == WASTE else "stock"].append(name)
            elif zone == FOUNDATION and depth == 0:
                position["foundations"].append(name)
        return self._state_at(position)

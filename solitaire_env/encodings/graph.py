"""The `graph` observation: facts about each card, and links between cards and moves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..cards import FIRST_CARD, NAMES
from ..engine.actions import numbering_for
from ..engine.graph import CARD_FACTS, KIND_FACTS, MOVE_TYPES, TABLE_FACTS, write_graphs
from ..engine.moves import MOST_MOVES
from ..engine.state import Array
from ..errors import FormatError, SolitaireError
from ..rules import Rules
from .kind import ObservationKind

#: A column of "cards", one of "links" and one of "moves".
RANK, KIND, MOVE_TYPE = 0, 2, 3


class Graph(ObservationKind):
    def __init__(self, rules: Rules) -> None:
        self._numbering = numbering_for(rules)
        super().__init__(rules)

    def _space(self) -> spaces.Dict:
        last = self.rules.cards  # row 0 stands for no card
        actions = int(self._numbering["size"][0])
        highs = {
            "cards": np.tile([*CARD_FACTS.values()], (last + 1, 1)),
            "kinds": np.tile([*KIND_FACTS.values()], (52, 1)),
            "links": np.tile([last, last, 51, len(self.rules.piles)], (last + 1, 1)),
            "moves": np.tile([last, last, last, len(MOVE_TYPES) - 1], (actions, 1)),
            "table": np.array([*TABLE_FACTS.values()]),
        }
        return spaces.Dict(
            {key: spaces.Box(0, high, dtype=np.uint8) for key, high in highs.items()}
        )

    def empty(self, count: int) -> dict[str, Array]:
        return {key: np.empty((count, *box.shape), np.uint8) for key, box in self.space.items()}

    def write(self, states: Array, out: dict[str, Array]) -> None:
        def words(key: str, dtype: Any) -> Array:
            count, rows, columns = out[key].shape
            return out[key].reshape(count, rows * columns).view(dtype)

        write_graphs(
            self._numbering,
            states,
            np.empty(MOST_MOVES, np.int32),
            words("cards", np.int64),
            words("kinds", np.int64),
            words("links", np.int32),
            words("moves", np.int32),
            out["table"],
        )

    def checked(self, given: Any, *, batch: bool = False) -> dict[str, Array]:
        if not isinstance(given, Mapping) or given.keys() != self.space.keys():
            found = f"keys {list(given)}" if isinstance(given, Mapping) else type(given).__name__
            raise SolitaireError(
                f"a graph observation is a dict of {', '.join(self.space)}, not {found}"
            )
        arrays = {}
        for key, box in self.space.items():
            seen = self._array(f"the graph observation's {key!r}", given[key], box.shape, batch)
            whole = seen.dtype == np.uint8 or (np.floor(np.abs(seen)) == seen).all()
            if not whole or (seen > box.high).any():
                raise FormatError(
                    f"the graph observation's {key!r} has values that no position gives: "
                    "pass the env's own, unscaled"
                )
            arrays[key] = seen.astype(np.uint8, copy=False)
        if batch and len({len(array) for array in arrays.values()}) > 1:
            raise SolitaireError("the arrays of a batch of graph observations differ in length")
        return arrays

    def _read(self, observation: dict[str, Array]) -> Array:
        names = [NAMES[FIRST_CARD + kind] for kind in range(52)]
        piles = [list[str]() for _ in range(len(self.rules.piles) + 1)]
        for _, _, kind, pile in observation["links"][observation["cards"][:, 0] > 0].tolist():
            piles[pile].append(names[kind])
        facts = dict(zip(KIND_FACTS, observation["kinds"].T.astype(int), strict=True))
        tops = facts["home"] - np.append(facts["home"][4:], [0] * 4)
        position = {
            "tableau": piles[:-1],
            "waste": piles[-1],
            "foundations": np.repeat(names, tops.clip(0)).tolist(),
            "stock": np.repeat(names, facts["unseen"]).tolist(),
            "merci": int(observation["table"][[*TABLE_FACTS].index("mercis")]),
        }
        state = self._state_at(position)
        if any((array != observation[key]).any() for key, array in self.observe(state).items()):
            raise self._no_position()
        return state

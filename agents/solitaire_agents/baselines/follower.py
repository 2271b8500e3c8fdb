"""Plays a line of moves that a search has found, one observation at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules
from solitaire_env.engine import calls
from solitaire_env.engine.state import Array
from solitaire_env.envs.masks import checked_masks

from .greedy import Greedy


class Follower:
    """Plays one game by the lines of `find_line`, which gives move codes for an engine state.

    A line is kept until it runs out or the game leaves it, since a fresh search at every step
    would run into repeat masking. Once a search finds no line, `greedy` plays the rest.
    """

    def __init__(self, rules: Rules, find_line: Callable[[Array], list[int]]) -> None:
        self._encoding, self._find_line = Encoding(rules), find_line
        self._greedy = Greedy().start(rules)
        self._actions: dict[bytes, int] = {}  # by observation, for each position of the line
        self._given_up = False
        #: Whether the last action was `greedy`'s because the line's own was masked.
        self.was_blocked = False

    def __call__(self, observation: NDArray[Any], mask: NDArray[Any]) -> int:
        mask = checked_masks(mask, (self._encoding.numbering.size,))
        seen = self._encoding.kind.checked(observation).astype(np.float32).tobytes()
        action = self._actions.get(seen)
        if action is None and not self._given_up:
            self._actions = self._actions_along_line(self._encoding.kind.read(observation))
            self._given_up = not self._actions
            action = next(iter(self._actions.values()), None)
        self.was_blocked = action is not None and not mask[action]
        if action is not None and mask[action]:
            return action
        self._actions = {}
        return self._greedy(observation, mask)

    def _actions_along_line(self, states: Array) -> dict[bytes, int]:
        actions = {}
        for code in self._find_line(states):
            [action] = self._encoding.numbering.of_codes(states, [code])
            actions[self._encoding.kind.observe(states).tobytes()] = int(action)
            calls.try_move(states, code)
        return actions

"""The moves that a move-scoring network chooses among, for a batch of observations."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, FormatError, Rules, SolitaireError
from solitaire_env.engine import board
from solitaire_env.engine.moves import MOST_MOVES

from .features import WEIGHT, WORK, feature_count
from .moves import MOVE_WEIGHT, NO_ROOM, UNREADABLE, list_candidates

# Positions hold larger counts than one move changes. This brings the two to a like size.
_CONTEXT_SCALE = 0.25


class Candidates(NamedTuple):
    contexts: NDArray[np.uint8]  # for each row, its position's features
    starts: NDArray[np.int64]  # row r's candidates are starts[r]:starts[r + 1]
    actions: NDArray[np.int64]
    inputs: NDArray[np.int8]  # features of the move, then the change it makes to the position's

    @property
    def rows(self) -> NDArray[np.int64]:
        """The row of each candidate."""
        return np.repeat(np.arange(len(self.contexts)), np.diff(self.starts))


class CandidateLister:
    def __init__(self, rules: Rules) -> None:
        self.encoding = Encoding(rules)
        weights = WEIGHT[: feature_count(rules)]
        self.context_weights = weights * _CONTEXT_SCALE
        self.input_weights = np.concatenate([MOVE_WEIGHT, weights])
        self._blanks = np.repeat(board.blank(rules), 2)
        self._each = 16  # candidates to make room for, a row; doubles when a batch needs more

    def __call__(self, observations: Any, masks: Any) -> Candidates:
        observations, masks = check_batch(self.encoding, observations, masks)
        count = len(observations)
        contexts = np.empty((count, len(self.context_weights)), np.uint8)
        starts = np.zeros(count + 1, np.int64)
        scratch = (board.clone(self._blanks), np.zeros(2, WORK), np.empty(MOST_MOVES, np.int32))
        actions = np.empty(self._each * (count + 16), np.int64)
        inputs = np.empty((len(actions), len(self.input_weights)), np.int8)
        blocks, outputs = self.encoding.numbering.blocks, (contexts, starts, actions, inputs)
        status = list_candidates(blocks, *scratch, observations, masks, *outputs)
        if status == UNREADABLE:
            raise _no_position(self.encoding.rules)
        if status == NO_ROOM:
            self._each *= 2
            return self(observations, masks)
        return Candidates(contexts, starts, actions[: starts[-1]], inputs[: starts[-1]])

    def contexts(self, observations: Any) -> NDArray[np.uint8]:
        """The features of each position alone."""
        no_moves = np.zeros((len(observations), self.encoding.numbering.size), bool)
        return self(observations, no_moves).contexts


lister_for = functools.lru_cache(maxsize=32)(CandidateLister)


def check_batch(encoding: Encoding, observations: Any, masks: Any) -> tuple[Any, Any]:
    """A batch as the kernels take it: contiguous float32 observations and int8 masks."""
    observations, masks = np.require(observations, np.float32, ("C", "W")), np.asarray(masks)
    width, actions = encoding.observation_space.shape[0], encoding.numbering.size
    if observations.shape[1:] != (width,) or masks.shape != (len(observations), actions):
        raise SolitaireError(
            f"a batch of {encoding.rules} is observations of shape (n, {width}) and masks of "
            f"shape (n, {actions}), not {observations.shape} and {masks.shape}"
        )
    if not ((observations >= 0) & (observations <= 1)).all():
        raise _no_position(encoding.rules)
    return observations, np.require(masks, bool, ("C", "W")).view(np.int8)


def _no_position(rules: Rules) -> FormatError:
    return FormatError(
        f"an observation shows no position of {rules}; "
        "this policy reads the flat observations of that variant alone, unscaled"
    )

"""The episodes behind both envs and `GameBatch`: their memory, and the calls into the kernels.

Memory safety rests on two rules. Whoever calls a method here holds the batch's `lock`. And each
change is one kernel call or one assignment, so an interrupt never leaves half of one.
"""

import contextlib
import dataclasses
import enum
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..deals import TRAINING_DEALS
from ..encodings.encoding import Encoding
from ..engine import board, episode, planning, stepping
from ..engine.moves import MOST_MOVES
from ..engine.sharing import share
from ..engine.state import Array
from ..engine.visited import Visited
from ..errors import IllegalMoveError, RulesError, SolitaireError
from ..rules import Rules
from ..support.checks import brief

_TRAINING_POOL = episode.deal_pool(TRAINING_DEALS)
_NO_ACTIONS, _EVERY_ROW = np.empty(0, np.int64), np.empty(0, bool)


class End(enum.IntEnum):
    """How an episode stands. `info["end"]` holds one of these numbers."""

    #: An unmasked move is left.
    PLAYING = episode.PLAYING
    #: Every card is home.
    WON = episode.WON
    #: No move is legal.
    LOST = episode.LOST
    #: Every legal move would repeat a position.
    WALLED_IN = episode.WALLED_IN
    #: A masked action ended it, under `on_illegal="terminate"`.
    ILLEGAL = episode.ILLEGAL


@dataclasses.dataclass(frozen=True, repr=False)
class EnvState:
    """An opaque snapshot from `get_state`. Store games as records: this is tied to a release."""

    _rules: Rules
    _repeats: str
    _episode: bytes
    _visited: bytes
    _history: tuple[bytes, tuple[int, ...]] | None = None


class StepOutput(NamedTuple):
    """What the kernel writes for each row."""

    observations: Any
    masks: Array
    rewards: Array
    flags: Array
    numbers: Array


class EpisodeBatch:
    """Any number of independent episodes of one variant. A row must be started before all else."""

    def __init__(
        self,
        encoding: Encoding,
        settings: Array,
        episodes: Array,
        visited: Visited,
        workers: int = 1,
    ) -> None:
        self.encoding = encoding
        self.rules = encoding.rules
        self.settings = settings
        self.episodes = episodes
        self.visited = visited
        self.count = len(episodes)
        self.deals = _TRAINING_POOL
        self.scratch = np.empty((workers, MOST_MOVES), np.int32)
        self.lock = threading.RLock()

    @classmethod
    def blank(
        cls, count: int, encoding: Encoding, settings: Array, workers: int = 1
    ) -> "EpisodeBatch":
        episodes = np.zeros(count, episode.EPISODE)
        return cls(encoding, settings, episodes, Visited.empty(count), workers)

    def take(self, rows: Array) -> "EpisodeBatch":
        """A copy of some rows."""
        episodes, visited = self.episodes.take(rows), self.visited.take(rows)
        return EpisodeBatch(self.encoding, self.settings, episodes, visited)

    def put(self, rows: Array, other: "EpisodeBatch") -> None:
        """Overwrite some rows with those of another batch, which has as many or just one."""
        sources, spare = (other.episodes, *other.visited.arrays), 0
        while not planning.copy_rows(self.episodes, *self.visited.arrays, rows, *sources):
            self.visited.pack(spare)
            spare = len(self.visited.arrays[1])

    def __getstate__(self) -> tuple[Any, ...]:
        with self.lock:
            rows = self.take(np.arange(self.count, dtype=np.int64))
        arrays = self.settings, rows.episodes, self.deals, *rows.visited.arrays
        return self.encoding, len(self.scratch), arrays

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        encoding, workers, arrays = state
        # Ray unpickles arrays as views of memory that must not be written.
        settings, episodes, deals, spans, pool = (array.copy() for array in arrays)
        EpisodeBatch.__init__(self, encoding, settings, episodes, Visited(spans, pool), workers)
        self.deals = deals

    @property
    def repeats(self) -> str:
        return "mask" if self.settings["mask_repeats"][0] else "allow"

    def seed(self, rows: Any, streams: Array) -> None:
        """Restart some rows' streams of deals."""
        self.episodes["stream"][rows] = streams

    def deal(self, rows: Array, deals: Array | None = None) -> None:
        """Start rows on these deals, or on the next of their streams."""
        spans, drawn = self.visited.arrays[0], deals is None
        source = self.deals if drawn else deals
        stepping.deal_rows(self.settings, self.episodes, spans, rows, source, drawn)

    def place(self, rows: Array, states: Array) -> None:
        """Start rows from these states."""
        stepping.place_rows(self.episodes, self.visited.arrays[0], rows, states)

    def start(self, starts: Mapping[int, int | Array]) -> None:
        """Start each of some rows on its deal or from its state."""
        deals = {row: start for row, start in starts.items() if isinstance(start, int)}
        if deals:
            self.deal(np.array([*deals], np.int64), np.array([*deals.values()], np.int64))
        for row in starts.keys() - deals.keys():
            self.place(np.array([row], np.int64), starts[row])

    def checked_actions(self, actions: object) -> Array:
        """An int64 copy of an action for each row, with room made for their step."""
        given = np.asarray(actions)
        if given.shape != (self.count,) or (given.size and given.dtype.kind not in "iu"):
            raise SolitaireError(
                f"actions must be whole numbers of shape ({self.count},), one for each row, "
                f"not {given.dtype} of shape {given.shape}"
            )
        checked = given.astype(np.int64)
        while True:
            row = stepping.prepare(self.settings, self.episodes, *self.visited.arrays, checked)
            if row == stepping.READY:
                return checked
            if row != stepping.NO_ROOM:
                raise self._refusal(row, int(given[row]))
            self.visited.pack()

    def _refusal(self, row: int, action: int) -> SolitaireError:
        where = f"row {row}: " if self.count > 1 else ""
        try:
            move = self.encoding.numbering.move_at(self.state(row), action)
        except SolitaireError as error:
            return type(error)(f"{where}{error}")
        return IllegalMoveError(f"{where}action {action} ({move}) repeats a position")

    def output(self, *, observations: bool = True, masks: bool = True) -> StepOutput:
        """New arrays for `step` or `show` to write."""
        count = self.count
        return StepOutput(
            self.encoding.kind.empty(count) if observations else None,
            np.empty((count, self.encoding.numbering.size * masks), np.int8),
            np.empty(count),
            np.empty((4, count), bool),
            np.empty((2, count), np.int64),
        )

    def step(self, actions: object, output: StepOutput) -> StepOutput:
        """Take an action in each row. One that is refused leaves every row as it was."""
        return self._run(self.checked_actions(actions), _EVERY_ROW, output)

    def show(self, output: StepOutput, only: Array = _EVERY_ROW) -> StepOutput:
        """Write what every row shows, or `only` those marked: all but rewards and endings."""
        return self._run(_NO_ACTIONS, only, output)

    def masks(self) -> Array:
        return self.show(self.output(observations=False)).masks

    def _run(self, actions: Array, only: Array, output: StepOutput) -> StepOutput:
        kind, (observations, *written) = self.encoding.kind, output
        in_step = observations is not None and kind.written_by_step
        flats = observations if in_step else np.empty((self.count, 0), np.float32)
        held = self.settings, self.episodes, *self.visited.arrays, self.deals, self.scratch
        share(stepping.step_rows, len(self.scratch), *held, actions, only, flats, *written)
        if observations is not None and not in_step:
            kind.write(self.episodes["state"], observations)
        return output

    def state(self, row: int) -> Array:
        """A copy of a row's position."""
        return board.clone(self.episodes["state"][row : row + 1])

    def snapshot(self, row: int) -> EnvState:
        record = bytes(self.episodes[row : row + 1].data)
        return EnvState(self.rules, self.repeats, record, self.visited.get(row).tobytes())

    def check_state(self, state: EnvState) -> None:
        if not isinstance(state, EnvState):
            raise SolitaireError(f"set_state takes what get_state returned, not {brief(state)}")
        if state._rules != self.rules:
            raise RulesError(f"the state is of {state._rules}, and this env plays {self.rules}")
        if len(state._episode) != episode.EPISODE.itemsize:
            raise SolitaireError("the state is from another release: store games as records")

    def restore(self, row: int, state: EnvState) -> None:
        self.check_state(state)
        self.visited.put(row, np.frombuffer(state._visited, np.int64))
        self.episodes[row : row + 1].view(np.uint8)[:] = np.frombuffer(state._episode, np.uint8)
        self.episodes["offered_actions"][row] = 0  # the state's own env may have allowed repeats


@contextlib.contextmanager
def holding(batches: Iterable[EpisodeBatch]) -> Iterator[None]:
    """Take their locks, always in one order, so that two threads cannot deadlock."""
    with contextlib.ExitStack() as stack:
        for lock in sorted((batch.lock for batch in batches), key=id):
            stack.enter_context(lock)
        yield

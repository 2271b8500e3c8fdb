"""The episodes behind both envs: their settings, their memory, and the calls into the kernel."""

import dataclasses
import enum
import hashlib
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..deals import MAX_DEAL, TRAINING_DEALS, DealsLike, as_deals, check_deal
from ..encodings.encoding import Encoding
from ..engine import board, episode
from ..engine.dealing import dealer_for
from ..engine.moves import MOST_MOVES
from ..engine.state import Array
from ..errors import IllegalMoveError, RulesError, SolitaireError
from ..formats.positions import check_position
from ..rules import Rules
from ..support.checks import brief, finite_number, one_of, whole_number
from .threads import in_parallel

# An odd number of cache lines, so that the rows' lists do not compete for the same cache sets.
# The kernel reads whole lines of 8, so `grow` must keep it a multiple of that.
_FIRST_SEEN_CAPACITY = 8 * 33


class End(enum.IntEnum):
    """How an episode stands. `info["end"]` holds one of these numbers."""

    PLAYING = episode.PLAYING
    WON = episode.WON
    LOST = episode.LOST
    WALLED_IN = episode.WALLED_IN
    ILLEGAL = episode.ILLEGAL


@dataclasses.dataclass(frozen=True, repr=False)
class EnvState:
    """An opaque snapshot from `get_state`. Store games as records: this is tied to a release."""

    _rules: Rules
    _episode: bytes
    _seen: bytes
    _history: tuple[bytes, tuple[int, ...]] | None = None


class StepOutput(NamedTuple):
    """What the kernel writes for each row."""

    observations: Array
    masks: Array
    rewards: Array
    flags: Array
    numbers: Array


class EpisodeBatch:
    """Any number of independent episodes of one variant."""

    def __init__(
        self,
        count: int,
        rules: Rules,
        *,
        deals: DealsLike | None,
        observation: str,
        reward: str,
        move_cost: float,
        repeats: str,
        on_illegal: str,
        step_limit: int | None = None,
        autoreset: bool = False,
        threads: int = 1,
    ) -> None:
        self.count = count
        self.rules = rules
        self.encoding = Encoding(rules, observation)
        one_of("on_illegal", on_illegal, ("ignore", "terminate", "raise"))
        pool = TRAINING_DEALS if deals is None else as_deals(deals)

        self.settings = c = np.zeros(1, episode.SETTINGS)
        c["dealer"] = dealer_for(rules)
        c["numbering"] = self.encoding.numbering.blocks
        c["deal_count"] = len(pool)
        c["step_limit"] = MAX_DEAL if step_limit is None else step_limit
        c["move_cost"] = finite_number("move_cost", move_cost)
        c["pay_cards"] = one_of("reward", reward, ("cards", "win")) == "cards"
        c["mask_repeats"] = one_of("repeats", repeats, ("mask", "allow")) == "mask"
        c["illegal_ends"] = on_illegal == "terminate"
        c["illegal_raises"] = on_illegal == "raise"
        c["autoreset"] = autoreset
        c["flat"] = self.encoding.kind.written_by_step
        if isinstance(pool, range):
            c["first_deal"], c["deal_stride"] = pool.start, pool.step if len(pool) > 1 else 0
        self.deal_list = np.array([] if isinstance(pool, range) else pool, np.int64)

        self.episodes = np.zeros(count, episode.EPISODE)
        self.seed(range(count), [secrets.randbits(64) + row for row in range(count)])
        self.seen = np.zeros((count, _FIRST_SEEN_CAPACITY), np.int64)
        self.scratch = np.empty((min(threads, count), MOST_MOVES), np.int32)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        # Ray unpickles arrays as views of memory that must not be written.
        for name, value in fields.items():
            setattr(self, name, value.copy() if isinstance(value, np.ndarray) else value)

    def seed(self, rows: Sequence[int], seeds: Sequence[int]) -> None:
        """Restart the rows' streams of deals. Hashing keeps neighbouring seeds unrelated."""
        digests = (hashlib.blake2b(b"%x" % seed, digest_size=8).digest() for seed in seeds)
        self.episodes["stream"][list(rows)] = np.frombuffer(b"".join(digests), "<i8")

    def read_start(self, deal: object, position: object) -> int | Array:
        """Check one row's reset options, and return a deal, NEXT_DEAL or a state."""
        if position is None:
            return episode.NEXT_DEAL if deal is None else check_deal(deal)
        if deal is not None:
            raise SolitaireError("options may give a deal or a position, not both")
        return board.from_position(self.rules, check_position(self.rules, position))

    def start(self, starts: Sequence[int | Array]) -> StepOutput:
        """Reset each row as `read_start` said, or KEEP it."""
        orders = np.full(self.count, episode.GIVEN_POSITION, np.int64)
        for row, start in enumerate(starts):
            if isinstance(start, int):
                orders[row] = start
            else:
                self.episodes["state"][row] = start[0]
        return self.run(orders, stepping=False)

    def restart(self, done: Array, output: StepOutput) -> None:
        """Deal again in some rows, writing over all they showed but rewards and endings."""
        self.run(np.where(done, episode.NEXT_DEAL, episode.SKIP), stepping=False, output=output)

    def look(self) -> StepOutput:
        """What the rows show now."""
        return self.run(np.full(self.count, episode.KEEP, np.int64), stepping=False)

    def check_actions(self, actions: Array) -> None:
        row = episode.first_refused(self.settings, self.episodes, self.seen, actions)
        if row < 0:
            return
        where = f"row {row}: " if self.count > 1 else ""
        try:
            move = self.encoding.numbering.move_at(self.state(row), int(actions[row]))
        except SolitaireError as error:
            raise type(error)(f"{where}{error}") from None
        raise IllegalMoveError(f"{where}action {actions[row]} ({move}) repeats a position")

    def run(self, orders: Array, *, stepping: bool, output: StepOutput | None = None) -> StepOutput:
        """Call the kernel on every row. Unless given, the outputs are new, and callers' to keep."""
        count, kind = self.count, self.encoding.kind
        if output is None:
            output = StepOutput(
                kind.empty(count),
                np.empty((count, self.encoding.numbering.size), np.int8),
                np.empty(count),
                np.empty((4, count), bool),
                np.empty((2, count), np.int64),
            )
        flat = output.observations if kind.written_by_step else np.empty((count, 0), np.float32)

        def run_part(part: int, first: int, stop: int) -> bool:
            return episode.run_rows(
                self.settings,
                self.episodes,
                self.seen,
                self.deal_list,
                self.scratch[part],
                orders,
                stepping,
                flat,
                output.masks,
                output.rewards,
                output.flags,
                output.numbers,
                first,
                stop,
            )

        if any(in_parallel(run_part, count, len(self.scratch))):
            self.grow()
        if not kind.written_by_step:
            kind.write(self.episodes["state"], output.observations)
        return output

    def grow(self) -> None:
        """Double the room for visited positions."""
        capacity = self.seen.shape[1]
        seen = np.zeros((self.count, 2 * capacity + 8), np.int64)
        seen[:, :capacity] = self.seen
        self.seen = seen

    def state(self, row: int) -> Array:
        """A copy of a row's position."""
        return board.clone(self.episodes["state"][row : row + 1])

    def snapshot(self, row: int) -> EnvState:
        seen = self.seen[row, : self.episodes["seen_count"][row]]
        return EnvState(self.rules, bytes(self.episodes[row : row + 1].data), seen.tobytes())

    def restore(self, row: int, state: EnvState) -> None:
        if not isinstance(state, EnvState):
            raise SolitaireError(f"set_state takes what get_state returned, not {brief(state)}")
        if state._rules != self.rules:
            raise RulesError(f"the state is of {state._rules}, and this env plays {self.rules}")
        seen = np.frombuffer(state._seen, np.int64)
        while len(seen) >= self.seen.shape[1]:
            self.grow()
        self.episodes[row : row + 1].view(np.uint8)[:] = np.frombuffer(state._episode, np.uint8)
        self.seen[row, : len(seen)] = seen
        self.episodes["offered_actions"][row] = 0  # the state's own env may have allowed repeats


def check_seed(seed: object) -> int:
    return whole_number("a seed", seed, 0)


def check_options(options: object, known: tuple[str, ...]) -> Mapping[str, Any]:
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise SolitaireError(f"options must be a dict, not {brief(options)}")
    for key in options:
        one_of("each key of options", key, known)
    return options

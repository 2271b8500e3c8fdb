"""Many games at once, for planners: copies, successors, reshuffles and rollouts."""

import hashlib
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .cards import FIRST_CARD, NAMES
from .deals import MAX_DEAL, DealsLike
from .encodings.encoding import KINDS
from .engine import planning
from .engine.episode import EPISODE, PLAYING, WALLED_IN
from .engine.state import Array
from .engine.visited import Visited
from .envs import sources
from .envs.episodes import EpisodeBatch, holding
from .errors import SolitaireError
from .game import Game
from .moves import Move
from .rules import Rules, RulesLike, as_rules
from .solver.dead_ends import MOST_STATES, find_dead_ends
from .support.checks import RngLike, as_generator, brief, one_of, whole_number


class _NoSuchRowError(SolitaireError, IndexError):
    """An IndexError too, as Python expects of `[]`."""


class GameBatch:
    """Any number of games of one variant, played by compiled code. Make one with a `from_` method.

    `len(games)` counts the rows. `games[rows]` is a new, independent batch, from a slice, booleans
    or indices, which may repeat. `games[rows] = other` overwrites those rows with the games of a
    batch that has as many, or one. Actions, masks and endings are the env's. Moves that would
    repeat a position are masked, unless the batch was made with `repeats="allow"`.
    """

    def __init__(self, rows: EpisodeBatch) -> None:
        """Internal: `rows` are the engine's episodes."""
        if not isinstance(rows, EpisodeBatch):
            raise TypeError("make a GameBatch with one of its from_ methods, such as from_deals")
        self._rows = rows

    @classmethod
    def from_env(cls, env: Any, rng: RngLike = None, *, repeats: str | None = None) -> "GameBatch":
        """The games of an env, single or vector, wrapped or not, with their visited positions.

        It is fair: the unseen cards are reshuffled. `repeats` is the env's own unless given.
        """
        return cls._begun(sources.of_env(env, repeats))._reshuffled(as_generator(rng))

    @classmethod
    def from_observations(
        cls, rules: RulesLike, observations: Any, rng: RngLike = None, *, repeats: str = "mask"
    ) -> "GameBatch":
        """The games that one observation or a batch shows, of any kind; flat ones are far fastest.

        It is fair: the unseen cards are shuffled. Observations do not show the visited positions,
        so only those reached from here on are masked.
        """
        rows = sources.of_observations(as_rules(rules), observations, repeats)
        return cls._begun(rows)._reshuffled(as_generator(rng))

    @classmethod
    def from_deals(
        cls, rules: RulesLike, deals: DealsLike, *, repeats: str = "mask"
    ) -> "GameBatch":
        """The numbered deals, with their true stocks."""
        return cls._begun(sources.of_deals(as_rules(rules), deals, repeats))

    @classmethod
    def from_games(cls, games: Iterable[Game], *, repeats: str = "mask") -> "GameBatch":
        """Copies of games of one variant, with their true stocks and their visited positions."""
        return cls._begun(sources.of_games(games, repeats))

    @classmethod
    def concatenate(cls, batches: Iterable["GameBatch"]) -> "GameBatch":
        """Copies of the games of several batches, with their stocks and their visited positions."""
        return cls(sources.of_batches([_rows_of("each of batches", batch) for batch in batches]))

    @classmethod
    def _begun(cls, rows: EpisodeBatch) -> "GameBatch":
        rows.show(rows.output(observations=False, masks=False))  # finds the games that are over
        return cls(rows)

    def __len__(self) -> int:
        return self._rows.count

    def __getitem__(self, rows: Any) -> "GameBatch":
        chosen = _row_numbers(rows, len(self))
        with self._rows.lock:
            return type(self)(self._rows.take(chosen))

    def __setitem__(self, rows: Any, other: "GameBatch") -> None:
        chosen = _row_numbers(rows, len(self))
        source = _rows_of("what is assigned to rows", self[:] if other is self else other)
        sources.check_alike(self._rows, source)
        if source.count not in (1, len(chosen)):
            raise SolitaireError(
                f"cannot assign {source.count:,} games to {len(chosen):,} rows: "
                "give a game for each row, or one for all"
            )
        with holding([self._rows, source]):
            self._rows.put(chosen, source)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        # NumPy would otherwise take it for a list of lists without end, as a row is a batch too.
        raise TypeError(
            "a GameBatch is not an array: join batches with GameBatch.concatenate([a, b]), "
            "choose rows with games[rows], and get arrays from games.observe()"
        )

    __array_function__ = __array_ufunc__ = __array__

    def __copy__(self) -> "GameBatch":
        return self[:]

    def __repr__(self) -> str:
        playing = np.count_nonzero(self.end == PLAYING)
        return f"<GameBatch {self.rules}, {len(self):,} games, {playing:,} playing>"

    @property
    def rules(self) -> Rules:
        """The variant that is being played."""
        return self._rows.rules

    @property
    def end(self) -> NDArray[np.int64]:
        """How each game stands, as a number of the enum `End`: 0 while it is being played."""
        return self._rows.episodes["end"].astype(np.int64)

    @property
    def cards_home(self) -> NDArray[np.int64]:
        """How many cards each game has on the foundations."""
        return self._rows.episodes["state"]["home"].astype(np.int64)

    @property
    def unseen(self) -> NDArray[np.int64]:
        """Shape (games, 52): each card's copies in the stock, by `4 * (rank - 1) + suit`."""
        counts = self._rows.episodes["state"]["unseen"]
        return counts[:, FIRST_CARD : FIRST_CARD + 52].astype(np.int64)

    def game(self, row: int) -> Game:
        """A `Game` that begins at a row's position, with the batch's stock."""
        number = whole_number("the row", row, -len(self), len(self) - 1, _NoSuchRowError)
        with self._rows.lock:
            return Game(self.rules, self._rows.state(number % len(self)))

    def keys(self) -> NDArray[np.uint64]:
        """A 64-bit hash of each row's `Game.key`: its position, whatever the order of its piles.

        Rows with one key can differ in their stocks' order, their masks and their action numbers.
        """
        keys = np.empty(len(self), np.int64)
        with self._rows.lock:
            planning.write_keys(self._rows.episodes, keys)
        return keys.view(np.uint64)

    def observe(self, kind: str = "flat") -> Any:
        """The observations that an env would give: "flat", "cards" or "graph"."""
        encoding = sources.encoding_for(self.rules, one_of("kind", kind, KINDS))
        with self._rows.lock:
            return encoding.kind.observe(self._rows.episodes["state"])

    def masks(self) -> NDArray[np.int8]:
        """The masks that an env would give. A finished game's is all ones."""
        with self._rows.lock:
            return self._rows.masks()

    def step(self, actions: ArrayLike) -> NDArray[np.float64]:
        """Take an action in each game, in place, and return the env's "cards" rewards.

        A finished game ignores its action. A masked one raises IllegalMoveError, and no game moves.
        """
        rows = self._rows
        with rows.lock:
            return rows.step(actions, rows.output(observations=False, masks=False)).rewards

    def moves(self, actions: ArrayLike) -> list[Move | None]:
        """The move that `step` would play in each game, or None in a finished one."""
        rows, move_at = self._rows, self._rows.encoding.numbering.move_at
        with rows.lock:
            checked, ended = rows.checked_actions(actions), self.end != PLAYING
            return [None if ended[i] else move_at(rows.state(i), a) for i, a in enumerate(checked)]

    def successors(self) -> tuple[NDArray[np.int64], NDArray[np.int64], "GameBatch"]:
        """`(parents, actions, children)`, with an entry for each open action of each game in play.

        `children[i]` is the game in row `parents[i]` after `actions[i]`. They are ordered by
        parent, and then by action.
        """
        rows = self._rows
        with rows.lock:
            masks = rows.masks().view(bool)
            masks[rows.episodes["end"] != PLAYING] = False
            sources.check_count(int(np.count_nonzero(masks)), "successors")
            parents, actions = np.divmod(np.flatnonzero(masks), masks.shape[1], dtype=np.int64)
            children, visited = np.empty(len(parents), EPISODE), rows.visited.take(parents)
            made = children, *visited.arrays, rows.scratch[0], np.empty(0, np.int8)
            planning.branch(rows.settings, rows.episodes, parents, actions, *made)
        batch = EpisodeBatch(rows.encoding, rows.settings, children, visited)
        return parents, actions, type(self)(batch)

    def dead_ends(self, max_states: int = 500) -> NDArray[np.bool_]:
        """Which games are proved lost, by trying all of at most `max_states` positions in each.

        Only moves that the mask would allow count. False means a win, or more positions than that.
        It sees the batch's stock, and its time grows with `max_states`.
        """
        rows, max_states = self._rows, whole_number("max_states", max_states, 1, MOST_STATES)
        with rows.lock:
            visited = rows.visited if rows.repeats == "mask" else Visited.empty(len(self))
            dead = find_dead_ends(rows.episodes["state"], visited, max_states)
            return dead | (self.end == WALLED_IN)  # a game forgets its positions when it ends

    def determinize(self, rng: RngLike = None, next_cards: ArrayLike | None = None) -> "GameBatch":
        """A copy with each game's unseen cards reshuffled. Their present order has no effect on it.

        `next_cards` puts a card on top of each stock: a column of `unseen` for each game, or one
        for all. -1 leaves a game's next card to chance.
        """
        rng, copy = as_generator(rng), self[:]
        return copy._reshuffled(rng, None if next_cards is None else copy._on_top(next_cards))

    def _reshuffled(self, rng: np.random.Generator, on_top: Array | None = None) -> "GameBatch":
        on_top = np.zeros(len(self), np.int64) if on_top is None else on_top
        planning.reshuffle(self._rows.episodes, _stream(rng), on_top)
        return self

    def _on_top(self, next_cards: ArrayLike) -> Array:
        """The engine's code of each row's next card, or 0."""
        given = np.asarray(next_cards)
        if given.shape not in ((), (len(self),)) or (given.size and given.dtype.kind not in "iu"):
            raise SolitaireError(
                f"next_cards must be one whole number, or one for each of the {len(self):,} games, "
                f"not {given.dtype} of shape {given.shape}"
            )
        if (wrong := (given < -1) | (given > 51)).any():
            raise SolitaireError(f"each of next_cards must be from -1 to 51, not {given[wrong][0]}")
        cards = np.broadcast_to(given.astype(np.int64), len(self))
        codes = np.where(cards < 0, 0, cards + FIRST_CARD)
        copies = self._rows.episodes["state"]["unseen"][np.arange(len(self)), codes]
        if (absent := (cards >= 0) & (copies == 0)).any():
            row = absent.argmax()
            name = NAMES[codes[row]]
            raise SolitaireError(f"row {row}: next card {cards[row]} ({name}) is not in the stock")
        return codes

    def rollout(self, rng: RngLike = None, max_steps: int | None = None) -> NDArray[np.float64]:
        """Play uniformly random open actions, in place, and return each game's summed reward.

        Each game stops at its end, or after `max_steps` moves.
        """
        rows, rng = self._rows, as_generator(rng)
        if max_steps is None and rows.repeats == "allow":
            raise SolitaireError('with repeats="allow" a game may never end: give max_steps')
        most = MAX_DEAL if max_steps is None else whole_number("max_steps", max_steps, 0, MAX_DEAL)
        progress = np.array([(0, 0, _stream(rng))], planning.PROGRESS)
        with rows.lock:
            before = self.cards_home
            while progress["row"][0] < len(self):
                held = rows.settings, rows.episodes, *rows.visited.arrays, rows.scratch[0]
                if not planning.roll_out(*held, most, progress):
                    rows.visited.pack()
            return (self.cards_home - before) * rows.episodes["card_reward"]


def _rows_of(what: str, batch: object) -> EpisodeBatch:
    if not isinstance(batch, GameBatch):
        raise SolitaireError(f"{what} must be a GameBatch, not {brief(batch)}")
    return batch._rows


def _stream(rng: np.random.Generator) -> int:
    return int(rng.random() * 2**53)


def _row_numbers(rows: Any, count: int) -> Array:
    """The indices from 0 that a slice, booleans or indices select."""
    if isinstance(rows, slice):
        try:
            return np.arange(*rows.indices(count), dtype=np.int64)
        except (TypeError, ValueError) as error:
            raise _NoSuchRowError(f"cannot take the rows {rows}: {error}") from None
    if isinstance(rows, list | range):
        sources.check_count(len(rows[: 2**62]), "rows")
    given = np.atleast_1d(np.asarray(rows))
    if given.dtype == bool and np.shape(rows) == (count,):
        return np.flatnonzero(given).astype(np.int64)
    if given.ndim > 1 or (given.size and given.dtype.kind not in "iu"):
        raise _NoSuchRowError(
            f"rows must be a slice, a list of indices, or a boolean for each of the {count:,} "
            f"games, not {given.dtype} of shape {given.shape}"
        )
    sources.check_count(len(given), "rows")
    if (wrong := (given < -count) | (given >= count)).any():
        raise _NoSuchRowError(f"there is no row {given[wrong][0]} in a batch of {count:,} games")
    return given.astype(np.int64) % max(count, 1)


def seed_from(seed: int, seen: bytes) -> int:
    """A 128-bit seed that depends only on an evaluation's seed and on what the player sees."""
    return int.from_bytes(hashlib.blake2b(b"%x:" % seed + seen, digest_size=16).digest())


def fair_copy(games: GameBatch, seed: int) -> GameBatch:
    """A copy of games in play, each with its unseen cards shuffled from `seed` and its position.

    The rows are rebuilt from their observations, so that no deal number, and no trace of the true
    stock, is left anywhere in their memory. Only the visited positions are carried over.
    """
    observations = games.observe()
    copy = GameBatch.from_observations(games.rules, observations, 0, repeats=games._rows.repeats)
    copy._rows.visited = games._rows.visited.take(np.arange(len(games), dtype=np.int64))
    if games.rules.stock_size:
        any_card_on_top = np.zeros(1, np.int64)
        for row, observation in enumerate(observations):
            stream = seed_from(seed, observation.tobytes()) % 2**63
            planning.reshuffle(copy._rows.episodes[row : row + 1], stream, any_card_on_top)
    return copy

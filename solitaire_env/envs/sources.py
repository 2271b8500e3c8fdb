"""Makes the episodes of a `GameBatch` from an env, observations, deals, games or other batches."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from ..deals import DealsLike, as_deals
from ..encodings.encoding import KINDS, Encoding
from ..encodings.kind import take
from ..engine import board, calls
from ..engine.episode import PLAYING, WALLED_IN
from ..engine.state import Array, join_records
from ..engine.visited import Visited
from ..errors import FormatError, RulesError, SolitaireError
from ..game import Game
from ..rules import Rules
from ..support.checks import brief, one_of
from .episodes import EnvState, EpisodeBatch, as_array, holding
from .keywords import settings_for
from .single import SolitaireEnv
from .vector import SolitaireVectorEnv

#: The most rows in a batch. Each takes a little over a kilobyte.
MAX_GAMES = 1 << 20

encoding_for = functools.lru_cache(maxsize=64)(Encoding)


def of_env(env: Any, repeats: str | None) -> EpisodeBatch:
    rows = _episodes_of(env)
    if repeats is None:
        repeats = rows.repeats
    rows.settings = _settings(rows.rules, repeats)
    if repeats == "allow":
        ends = rows.episodes["end"]
        ends[ends == WALLED_IN] = PLAYING
    rows.episodes["offered_actions"] = 0  # the env may have allowed repeats
    return rows


def of_observations(rules: Rules, observations: Any, repeats: str) -> EpisodeBatch:
    states = _states_shown(rules, observations)
    rows = _blank(len(states), rules, repeats)
    rows.place(np.arange(len(states), dtype=np.int64), states)
    rows.episodes["card_reward"] = 1 / max(1, rules.cards - rules.head_start)
    return rows


def of_deals(rules: Rules, deals: DealsLike, repeats: str) -> EpisodeBatch:
    numbers = as_deals(deals if isinstance(deals, str | range) else few_enough(deals, "deals"))
    rows = _blank(len(numbers), rules, repeats)
    rows.deal(np.arange(len(numbers), dtype=np.int64), np.array(numbers, np.int64))
    return rows


def of_games(games: Iterable[Game], repeats: str) -> EpisodeBatch:
    games = list(few_enough(games, "games"))
    if not games:
        raise SolitaireError("games is empty, so there are no rules for the batch")
    for game in games:
        if not isinstance(game, Game):
            raise SolitaireError(f"each of games must be a Game, not {brief(game)}")
        if game.rules != games[0].rules:
            raise RulesError(f"a batch has one variant, not {games[0].rules} and {game.rules}")
    rows = _blank(len(games), games[0].rules, repeats)
    states = join_records([game._start for game in games])
    rows.place(np.arange(len(games), dtype=np.int64), states)
    for row, game in enumerate(games):
        state = states[row : row + 1]
        rows.visited.put(row, calls.replay(state, np.array(game._codes, np.int32)))
    rows.episodes["state"] = states
    return rows


def of_batches(parts: Sequence[EpisodeBatch]) -> EpisodeBatch:
    if not parts:
        raise SolitaireError("batches is empty, so there are no rules for the batch")
    first = parts[0]
    for part in parts:
        check_alike(first, part)
    check_count(sum(part.count for part in parts), "games")
    with holding(parts):
        episodes = join_records([part.episodes for part in parts])
        visited = Visited.joined([part.visited for part in parts])
    return EpisodeBatch(first.encoding, first.settings, episodes, visited)


def check_alike(rows: EpisodeBatch, other: EpisodeBatch) -> None:
    """Refuse games that cannot share a batch."""
    if other.rules != rows.rules:
        raise RulesError(f"a batch has one variant, not {rows.rules} and {other.rules}")
    if other.repeats != rows.repeats:
        raise RulesError(
            f'a batch has one setting of repeats, not "{rows.repeats}" and "{other.repeats}"'
        )


def _settings(rules: Rules, repeats: str) -> Array:
    return _shared_settings(rules, one_of("repeats", repeats, ("mask", "allow")))


@functools.lru_cache(maxsize=64)
def _shared_settings(rules: Rules, repeats: str) -> Array:
    return settings_for(rules, repeats=repeats, on_illegal="raise", ended_unchecked=True)


def _blank(count: int, rules: Rules, repeats: str) -> EpisodeBatch:
    check_count(count, "games")
    return EpisodeBatch.blank(count, encoding_for(rules, "flat"), _settings(rules, repeats))


def check_count(count: int, what: str) -> None:
    if count > MAX_GAMES:
        raise SolitaireError(
            f"{count:,} {what} are too many: a batch holds up to {MAX_GAMES:,}, so work in parts"
        )


def few_enough(items: Any, what: str) -> Any:
    if not isinstance(items, Iterable) or getattr(items, "ndim", 1) != 1:
        raise SolitaireError(f"{what} must be a list, not {brief(items)}")
    if not isinstance(items, Sized):
        items = list(itertools.islice(items, MAX_GAMES + 1))
    check_count(len(items), what)
    return items


def _episodes_of(env: Any) -> EpisodeBatch:
    """A copy of the episodes in one of our envs, or in another library's vector of them."""
    inner = getattr(env, "unwrapped", None)
    if isinstance(inner, SolitaireEnv | SolitaireVectorEnv):
        with inner._rows.lock:
            inner._require_reset()
            return inner._rows.take(np.arange(inner._rows.count, dtype=np.int64))
    # Gymnasium's vector envs call a method of each row's env with `call`, and SB3's `env_method`.
    call = getattr(inner, "call", None) or getattr(inner, "env_method", None)
    try:
        states = call("get_state") if call else ()
    except AttributeError:
        states = ()
    if not states or not all(isinstance(state, EnvState) for state in states):
        raise SolitaireError(f"expected a solitaire env, single or vector, not {brief(env)}")
    rows = _blank(len(states), states[0]._rules, states[0]._repeats)
    for row, state in enumerate(states):
        rows.restore(row, state)
    return rows


def _states_shown(rules: Rules, observations: Any) -> Array:
    """The state of each observation, by the first kind that has their shape and can read them."""
    if isinstance(observations, Mapping):
        given: Any = {key: as_array(part) for key, part in observations.items()}
    else:
        given = as_array(observations)
    wrong_shapes = ""
    unreadable: FormatError | None = None
    for kind in KINDS:
        reader = encoding_for(rules, kind).kind
        try:
            batch = reader.checked(_as_batch(given, reader.space), batch=True)
        except FormatError:  # the right shape, with values that the kind never has
            raise
        except SolitaireError as error:
            wrong_shapes += f"\n  {kind}: {error}"
            continue
        try:
            return _read(rules, kind, batch)
        except FormatError as error:
            unreadable = unreadable or error
    raise unreadable or SolitaireError(f"the observations are of no known kind:{wrong_shapes}")


def _as_batch(given: Any, space: Any) -> Any:
    """One observation of the space as a batch of one, and anything else as it is."""
    if not isinstance(given, dict):
        return given[None] if given.shape == space.shape else given
    shapes = {key: part.shape for key, part in getattr(space, "spaces", {}).items()}
    is_one = any(part.shape == shapes.get(key) for key, part in given.items())
    return {key: part[None] if is_one else part for key, part in given.items()}


def _read(rules: Rules, kind: str, batch: Any) -> Array:
    """The states that a checked batch of observations shows, with the unseen cards sorted."""
    count = len(next(iter(batch.values())) if isinstance(batch, dict) else batch)
    check_count(count, "observations")
    states = board.blank(rules).repeat(count)
    if kind != "flat":
        reader = encoding_for(rules, kind).kind
        for row in range(count):
            states[row] = reader.read(take(batch, row))[0]
        return states
    flats = np.require(batch, np.float32, ("C", "W"))
    row = calls.load_flats(states, flats, np.empty(flats.shape[1], np.float32))
    if row >= 0:
        raise FormatError(f"observation {row} shows no position of {rules}: is it scaled?")
    return states

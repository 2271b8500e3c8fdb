"""Makes the episodes of a `GameBatch` from an env, observations, deals, games or other batches."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..deals import DealsLike, as_deals
from ..encodings.encoding import KINDS, Encoding
from ..engine import calls
from ..engine.episode import PLAYING, WALLED_IN
from ..engine.state import Array, join_records
from ..engine.visited import Visited
from ..errors import RulesError, SolitaireError
from ..game import Game
from ..rules import Rules
from ..support.checks import brief, one_of
from .episodes import EnvState, EpisodeBatch, holding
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
    numbers = as_deals(deals)
    rows = _blank(len(numbers), rules, repeats)
    rows.deal(np.arange(len(numbers), dtype=np.int64), np.array(numbers, np.int64))
    return rows


def of_games(games: Iterable[Game], repeats: str) -> EpisodeBatch:
    games = list(games)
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
    """The state of one observation, or of each in a batch. Their shape tells their kind."""
    shape = _shape_of(observations)
    for name in KINDS:
        kind = encoding_for(rules, name).kind
        if shape == _shape_of(kind.space):
            return kind.read(observations)
        if shape[1:] == _shape_of(kind.space):
            check_count(shape[0], "observations")
            return kind.read_each(kind.checked(observations, batch=True), shape[0])
    raise SolitaireError(f"no observation of {rules}, or batch of them, has the shape {shape}")


def _shape_of(value: Any) -> tuple[int, ...]:
    """Of an array or a space. A dict of them has the shape of its first entry by name."""
    return np.shape(value[min(value)] if isinstance(value, Mapping) and value else value)

"""Playing deals: a batch at a time for a policy or a planner, and singly for other players."""

import contextlib
import dataclasses
import functools
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

import solitaire_env
from solitaire_env import (
    End,
    Game,
    GameBatch,
    Rules,
    SolitaireEnv,
    SolitaireError,
    SolitaireVectorEnv,
    sample_actions,
)
from solitaire_env.batch import fair_copy, seed_from
from solitaire_env.encodings.kind import take
from solitaire_env.envs.masks import MaskIgnoredWarning
from solitaire_env.support.checks import brief

from ..jobs.chunks import map_chunks, progress_bar
from ..jobs.pools import raise_if_cancelled
from ..loading import prefer_folder_of
from ..players import Act, BuiltIn, BuiltInPolicy, is_planner, new_game_ids
from .dependencies import files_read
from .named_player import NamedPlayer
from .options import Options
from .report import END_NAMES, FORFEIT, PlayerError, Result
from .text import labelled

# A player that calls `sys.exit` has failed like any other.
_PLAYER_ERRORS = (Exception, SystemExit)


class _BadActionError(Exception):
    """Its message says what a player returned in place of actions."""


@dataclasses.dataclass(frozen=True)
class Match:
    """A player, and everything else that decides how its games go."""

    named: NamedPlayer
    options: Options

    def __post_init__(self) -> None:
        # A built-in or a model refuses a game that it cannot play, before any work starts.
        if check := getattr(self.named.player, "_check", None):
            check(self.options.rules)

    def play(
        self, deals: Sequence[int], finished: Mapping[int, Result]
    ) -> Generator[tuple[int, list[Result]], None, None]:
        """Play the deals that are not `finished`, and give each chunk's offset and games.

        After a player's failure or Ctrl-C, the games that had finished come before the error.
        """
        named, options = self.named, self.options
        missing = [deal for deal in deals if deal not in finished] if finished else deals
        if not missing:
            return
        prefer_folder_of(named.source or "")
        # Other chunks are sized by time, as are those with reviews, which take longer than play.
        size = options.batch_size if named.plays_batches and not options.review else None
        by_text = named.prompt_version is not None
        chunks = map_chunks(
            self._play_chunk,
            missing,
            workers=options.workers,
            ray=options.ray,
            chunk_size=1 if by_text else size,
            threads=by_text,
        )
        played, wins = len(finished), sum(game.won for game in finished.values())
        bar = progress_bar(
            labelled(named.name, named.sees_stock), len(deals), shown=options.progress
        )
        with bar as show, contextlib.closing(chunks):
            for offset, (games, error, files) in chunks:
                named.files_played |= files
                if games:
                    yield offset, games
                if error is not None:
                    raise error
                played, wins = played + len(games), wins + sum(game.won for game in games)
                show(played, f"won {wins / played:.1%}")

    def repeats(self, games: Sequence[Result]) -> bool:
        """Whether the player ends these games as they ended before."""
        prefer_folder_of(self.named.source or "")
        quick = Match(self.named, dataclasses.replace(self.options, records=False, review=False))
        again, error, files = quick._play_chunk([game.deal for game in games])
        self.named.files_played |= files
        if isinstance(error, KeyboardInterrupt):
            raise error
        return [game.outcome for game in again] == [game.outcome for game in games]

    def _play_chunk(
        self, deals: Sequence[int]
    ) -> tuple[list[Result], BaseException | None, set[Path]]:
        """The games that finished, what stopped the rest, and the files that the player read."""
        _load_kernels(self.options.rules, self.named.observation)
        env = SolitaireEnv(self.options.rules, observation=self.named.observation)
        games, error, size = list[Result](), None, self.options.batch_size
        watched = self.named.files_loaded is not None
        with files_read() if watched else contextlib.nullcontext(set[Path]()) as files:
            try:
                for first in range(0, len(deals), size):
                    for game in self._games(env, deals[first : first + size]):
                        games.append(self._with_record_and_review(env, game))
            except (PlayerError, KeyboardInterrupt) as stopped:
                error = stopped
        return games, error, files

    def _games(self, env: SolitaireEnv, deals: Sequence[int]) -> Iterator[Result]:
        if self.named.plays_batches:
            return _Batch(self, deals).play()
        # An agent's games never overlap, so it may keep a game's state on itself.
        play_one = self._play_by_text if self.named.prompt_version else self._play_as_agent
        return (play_one(env, deal) for deal in deals)

    def _play_as_agent(self, env: SolitaireEnv, deal: int) -> Result:
        began, width = time.process_time(), int(env.encoding.action_space.n)
        observation, info = env.reset(options={"deal": deal})
        actions, illegal = list[int](), 0
        with _no_mask_warnings():
            while info["end"] == End.PLAYING and len(actions) < self.options.step_limit:
                try:
                    if not actions:
                        act = self._start(env.game, observation)
                    action = act(observation, info["action_mask"])
                    if type(action) is not int or not 0 <= action < width:
                        action = int(_checked_actions(action, (), width))
                except _PLAYER_ERRORS as error:
                    raise self.failure(error, deal, len(actions) + 1) from None
                observation, _, _, _, info = env.step(action)
                actions.append(action)
                illegal += info["illegal"]
        end, home, seconds = (
            END_NAMES[info["end"]],
            env.game.cards_home,
            time.process_time() - began,
        )
        return Result(deal, end, home, len(actions) - illegal, illegal, seconds, actions)

    def _start(self, game: Game, observation: Any) -> Act:
        # The seed comes from what the player is about to see, so it can give nothing away.
        arrays = observation.values() if isinstance(observation, dict) else [observation]
        seen = b"".join(array.tobytes() for array in arrays)
        rng = np.random.default_rng(seed_from(self.options.seed, seen))
        player = self.named.player
        if isinstance(player, BuiltIn):
            return player._start_at(game, rng)
        return player.start(self.options.rules, rng)

    def _play_by_text(self, env: SolitaireEnv, deal: int) -> Result:
        began, (_, info) = time.thread_time(), env.reset(options={"deal": deal})
        actions, replies, end = list[int](), list[str](), None
        while not end and info["end"] == End.PLAYING and len(actions) < self.options.step_limit:
            raise_if_cancelled()
            try:
                action, said = self.named.player._choose(env.game, info["action_mask"])
            except _PLAYER_ERRORS as error:
                raise self.failure(error, deal, len(actions) + 1) from None
            replies += said
            if action is None:
                end = FORFEIT
            else:
                actions.append(action)
                info = env.step(action)[-1]
        return Result(
            deal,
            end or END_NAMES[info["end"]],
            env.game.cards_home,
            moves=len(actions),
            illegal_actions=0,
            seconds=time.thread_time() - began,
            actions=actions,
            invalid_replies=len(replies) - len(actions),
            record={"replies": replies} if self.options.records else None,
        )

    def _with_record_and_review(self, env: SolitaireEnv, result: Result) -> Result:
        options = self.options
        if not (options.records or options.review):
            return result
        env.reset(options={"deal": result.deal})
        with _no_mask_warnings() if result.illegal_actions else contextlib.nullcontext():
            for action in result.actions:
                env.step(action)
        if options.records:
            record = env.game.to_record()
            record["moves"] = [sys.intern(token) for token in record["moves"]]
            result = result._replace(record=record | (result.record or {}))
        if options.review:
            found = solitaire_env.review(env.game, None, options.review_states, avoid_repeats=True)
            result = result._replace(review=found)
        return result

    def failure(self, error: BaseException, deal: int, move: int, more: str = "") -> PlayerError:
        """A player's error, held as text, since the error itself might not survive pickling."""
        if isinstance(error, _BadActionError):
            problem = str(error)
        elif isinstance(error, SolitaireError):
            problem = f"stopped: {error}"
        else:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            said = f": {str(error)[:300]}" if str(error) else ""
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            problem = f"raised {type(error).__name__}{said} ({place})"
        failure = PlayerError(f"on deal {deal}, move {move}, {self.named.name} {problem}{more}")
        failure.deal, failure.move = deal, move
        if not isinstance(error, _BadActionError):
            trace = "".join(traceback.format_exception(error))
            failure.add_note(f"\nThe player's own error:\n{trace}")
        return failure


class _Batch:
    """Games that a policy or a planner plays in step. The env has a row for each of `_games`."""

    def __init__(self, match: Match, deals: Sequence[int]) -> None:
        self._match, self._options = match, match.options
        self._deals = deals
        self._games = np.arange(len(deals))
        self._plans = is_planner(match.named.player)
        self._ids = new_game_ids(len(deals) * self._plans)
        self._ends = np.zeros(len(deals), np.int64)
        self._steps = np.full(len(deals), -1)  # until the game is over
        self._home = np.full(len(deals), match.options.rules.head_start)
        self._illegal = np.zeros(len(deals), np.int64)
        self._actions: list[NDArray[np.int32]] = []

    def play(self) -> Iterator[Result]:
        """The games that finished, in the order of the deals, then whatever stopped the rest."""
        began, error = time.process_time(), None
        try:
            with _no_mask_warnings():
                self._run()
        except (PlayerError, KeyboardInterrupt) as stopped:
            error = stopped
        steps = np.where(self._steps < 0, len(self._actions), self._steps)
        seconds = (time.process_time() - began) * (steps + 1) / (steps + 1).sum()
        actions = np.array(self._actions, np.int32).reshape(-1, len(self._deals))
        for game in np.flatnonzero(self._steps >= 0).tolist():
            yield Result(
                self._deals[game],
                END_NAMES[int(self._ends[game])],
                int(self._home[game]),
                int(steps[game] - self._illegal[game]),
                int(self._illegal[game]),
                float(seconds[game]),
                actions[: steps[game], game].tolist(),
            )
        if error is not None:
            raise error

    def _run(self) -> None:
        envs = self._envs(len(self._deals))
        observations, info = envs.reset(options={"deal": list(self._deals)})
        rows, over = self._games, info["end"] != End.PLAYING
        if self._plans:  # in the order of the deals, a row's place would give its deal away
            seen = GameBatch.from_env(envs, 0).observe()
            rows = np.argsort([seed_from(self._options.seed, o.tobytes()) % 2**63 for o in seen])
        while True:
            ended, rows = rows[over[rows]], rows[~over[rows]]
            self._ends[self._games[ended]] = info["end"][ended]
            self._steps[self._games[ended]] = len(self._actions)
            if not len(rows):
                return

            ask = functools.partial(self._ask, envs, observations, info["action_mask"])
            try:
                chosen = ask(rows)
            except _PLAYER_ERRORS as error:
                raise self._locate_failure(ask, rows, error) from None
            games = self._games[rows]
            self._actions.append(np.zeros(len(self._deals), np.int32))
            self._actions[-1][games] = chosen

            if 2 * len(rows) <= envs.num_envs:  # finished rows would take most of each step
                envs, self._games, rows = self._keep(envs, rows), games, np.arange(len(rows))
            observations, _, terminated, truncated, info = envs.step(self._actions[-1][self._games])
            self._home[games] = envs.cards_home[rows]
            self._illegal[games] += info["illegal"][rows]
            over = terminated | truncated

    def _envs(self, rows: int) -> SolitaireVectorEnv:
        return SolitaireVectorEnv(
            rows,
            self._options.rules,
            observation=self._match.named.observation,
            max_episode_steps=self._options.step_limit,
            autoreset_mode=AutoresetMode.DISABLED,
        )

    def _keep(self, envs: SolitaireVectorEnv, rows: NDArray[Any]) -> SolitaireVectorEnv:
        smaller = self._envs(len(rows))
        smaller.reset()
        for new, old in enumerate(rows):
            smaller.set_state(new, envs.get_state(old))
        return smaller

    def _ask(
        self, envs: SolitaireVectorEnv, observations: Any, masks: NDArray[Any], rows: NDArray[Any]
    ) -> NDArray[np.int64]:
        """The player's action for each of some rows. It is given copies, to keep or to change."""
        player, seed = self._match.named.player, self._options.seed
        if self._plans:
            games = fair_copy(GameBatch.from_env(envs, 0)[rows], seed)
            returned = player.plan(games, self._ids[self._games[rows]])
        else:
            if isinstance(player, BuiltInPolicy):
                player = player.policy(self._options.rules)
            returned = player(take(observations, rows), take(masks, rows))
        return _checked_actions(returned, rows.shape, masks.shape[1])

    def _locate_failure(
        self, ask: Callable[[NDArray[Any]], object], rows: NDArray[Any], error: BaseException
    ) -> PlayerError:
        """Find the game that a batch failed on, by asking about each alone."""
        move = len(self._actions) + 1
        for row in rows[np.argsort(self._games[rows])].tolist():
            try:
                ask(np.array([row]))
            except _PLAYER_ERRORS as alone:
                if type(alone) is type(error):  # being asked twice may upset a planner's memory
                    return self._match.failure(alone, self._deals[self._games[row]], move)
        others = f", in a batch of {len(rows):,} games of which none fails alone" * (len(rows) > 1)
        return self._match.failure(error, self._deals[self._games[rows].min()], move, others)


@functools.cache
def _load_kernels(rules: Rules, observation: str) -> None:
    """Loading or compiling them is no part of a game's time."""
    env = SolitaireEnv(rules, observation=observation)
    env.step(sample_actions(env.reset()[1]["action_mask"]))
    assert env.game
    envs = SolitaireVectorEnv(1, rules, observation=observation)
    envs.step(sample_actions(envs.reset()[1]["action_mask"]))


def _checked_actions(returned: Any, shape: tuple[int, ...], actions: int) -> NDArray[np.int64]:
    """What a player returned, if that is whole numbers of this shape within the action space."""
    try:
        array = np.asarray(returned)
    except (TypeError, ValueError, RuntimeError):
        array = np.asarray(None)
    if array.shape != shape or array.dtype.kind not in "iu":
        is_array = array.ndim > 0 and hasattr(returned, "shape")
        got = f"{array.dtype} of shape {array.shape}" if is_array else brief(returned)
        wanted = f"a whole number for each row, of shape {shape}" if shape else "a whole number"
        raise _BadActionError(f"returned {got}, not {wanted}")
    outside = (array < 0) | (array >= actions)
    if outside.any():
        raise _BadActionError(
            f"returned {array[outside][0]}, and the actions are 0 to {actions - 1}"
        )
    return array.astype(np.int64)


def _no_mask_warnings() -> contextlib.AbstractContextManager[None]:
    """A report counts masked actions itself, where each new env would warn of them again."""
    return warnings.catch_warnings(action="ignore", category=MaskIgnoredWarning)

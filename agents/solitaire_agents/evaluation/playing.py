"""Playing deals, in a batch or one at a time, and giving each game as soon as it ends."""

import contextlib
import functools
import os
import pickle
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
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
    Review,
    Rules,
    SolitaireEnv,
    SolitaireError,
    SolitaireVectorEnv,
    sample_actions,
)
from solitaire_env.batch import fair_copy, seed_from
from solitaire_env.encodings.kind import take
from solitaire_env.engine.board import to_position
from solitaire_env.envs.masks import MaskIgnoredWarning
from solitaire_env.solver.mercis import stuck_state
from solitaire_env.support.checks import brief
from solitaire_env.support.progress import progress_bar

from ..importing import prefer_folder_of
from ..jobs.chunks import map_deals
from ..jobs.sending import NotPortableError, dumps, unchanged_modules
from ..loading import Networks, as_player, built_in
from ..players.base import BatchPlayer, ForfeitError, Player, Turn, name_of, new_ids
from ..players.text import TextPlayer
from ..storage.runs import Run
from .options import Options
from .report import END_NAMES, FORFEIT, PlayerError, Report, Result, is_win, reply_counts

# A player that calls `sys.exit` has failed like any other.
_PLAYER_ERRORS = (Exception, SystemExit)


class _BadActionError(Exception):
    """Its message says what a player returned in place of actions."""


class Match:
    """A player, and everything else that decides how its games go. Workers get a copy."""

    def __init__(
        self, given: Any, deals: Sequence[int], options: Options, network: Networks = None
    ) -> None:
        self.options = options
        #: The method of which it is a run, in a comparison that has methods.
        self.method: str | None = None
        #: The name or path that the player was loaded from, if any.
        self.source = os.fspath(given) if isinstance(given, str | os.PathLike) else None
        began, imported = time.time(), set(sys.modules)
        self.player = as_player(given, observation=options.observation, network=network)
        #: The user's modules that a worker may import, as that gives the code that is here.
        self.importable = unchanged_modules(began, but=imported)
        self._network = given.network if isinstance(given, Run) else network
        self.player.check(options.rules)
        self.player.check_deals(deals)
        name = name_of(self.player)
        if isinstance(given, os.PathLike) and built_in(os.fspath(given).lower()):
            name = f"./{self.source}"  # a Path drops what tells it from the built-in's name
        elif self.source is not None and not name.startswith(f"{self.source}-v"):
            name = self.source
        #: Whoever calls `play` may keep the finished games in its `results`.
        self.report = Report(
            agent=name,
            sees_stock=self.player.sees_stock,
            rules=options.rules,
            seed=options.seed,
            max_episode_steps=options.step_limit,
            prompt_version=self.player.prompt_version,
            deals=deals,
            settings=_settings_of(self.player),
        )

    # A player that does not survive pickling is loaded again from its source, if it has one.
    def __getstate__(self) -> dict[str, Any]:
        packed = b""
        with contextlib.suppress(Exception) if self.source else contextlib.nullcontext():
            packed = dumps(self.player)
        report = replace(self.report, deals=(), puzzles={}, results=[])
        return vars(self) | {"player": packed, "report": report}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with contextlib.suppress(Exception) if self.source else contextlib.nullcontext():
            self.player = pickle.loads(state["player"])
            return
        kind = self.options.observation
        self.player = as_player(self.source, observation=kind, network=self._network)
        if _settings_of(self.player) != self.report.settings:
            raise NotPortableError(f"{self.source} has changed since it was loaded")

    def play(self) -> Generator[tuple[int, Result], None, None]:
        """Play the deals that the report lacks, and give each with its game as that ends."""
        player, options, report = self.player, self.options, self.report
        done, wins = {game.deal for game in report.results}, report.wins
        deals = list(report.puzzles) or report.deals
        prefer_folder_of(self.source or "")
        games = map_deals(
            self._play_chunk,
            [deal for deal in deals if deal not in done] if done else deals,
            workers=options.workers,
            ray=options.ray,
            batch_size=options.batch_size if isinstance(player, BatchPlayer) else None,
            threads=player.waits_for_server,
            importable=self.importable,
        )
        bar = progress_bar(report.label, len(deals), shown=options.progress)
        with bar as show, contextlib.closing(games):
            for played, (deal, game) in enumerate(games, len(done) + 1):
                if report.puzzles and game.end != FORFEIT:  # the workers lack the answers
                    game = game._replace(end="won" if is_win(report, game) else "lost")
                yield deal, game
                wins += game.won
                show(played, f"won {wins / played:.1%}")

    def start_of(self, deal: int) -> dict[str, Any]:
        """The options of an env's reset, for a deal or for its puzzle."""
        if self.options.puzzles:
            return {"position": to_position(stuck_state(self.options.rules, deal))}
        return {"deal": deal}

    def _play_chunk(self, deals: Sequence[int]) -> Iterator[tuple[int, Result]]:
        _load_kernels(self.options.rules, self.player.observation)
        env = SolitaireEnv(self.options.rules, observation=self.player.observation)
        if isinstance(self.player, BatchPlayer):
            games = _Batch(self, self.player, deals).play()
        else:  # an agent's games never overlap, so it may keep a game's state on itself
            games = (self._play_one(env, deal) for deal in deals)
        for game in games:
            yield game.deal, self._with_record_and_review(env, game)

    def _play_one(self, env: SolitaireEnv, deal: int) -> Result:
        clock = time.thread_time if self.player.waits_for_server else time.process_time
        began, width = clock(), int(env.encoding.action_space.n)
        observation, info = env.reset(options=self.start_of(deal))
        actions, illegal, end, notes = list[int](), 0, END_NAMES[info["end"]], {}
        try:
            if info["end"] == End.PLAYING:
                act = self.player.start_at(env.game, self._rng_for(observation))
                try:
                    while info["end"] == End.PLAYING and len(actions) < self.options.step_limit:
                        action = act(observation, info["action_mask"].copy())
                        if type(action) is not int or not 0 <= action < width:
                            action = int(_checked_actions(action, (), width))
                        with _no_mask_warnings(not info["action_mask"][action]):
                            observation, _, _, _, info = env.step(action)
                        actions.append(action)
                        illegal += info["illegal"]
                    end = END_NAMES[info["end"]]
                except ForfeitError:
                    end = FORFEIT
                notes = self.player.finish(act, end)
        except _PLAYER_ERRORS as error:
            raise self.failure(error, deal, len(actions) + 1) from None
        moves, seconds = len(actions) - illegal, clock() - began
        result = Result(deal, end, env.game.cards_home, moves, illegal, seconds, actions)
        record = notes if self.options.records else None
        return result._replace(record=record, **reply_counts(notes, moves))

    def _rng_for(self, observation: Any) -> np.random.Generator:
        """Seeded from what the player is about to see, so it can give nothing away."""
        arrays = observation.values() if isinstance(observation, dict) else [observation]
        seen = b"".join(array.tobytes() for array in arrays)
        return np.random.default_rng(seed_from(self.options.seed, seen))

    def _with_record_and_review(self, env: SolitaireEnv, result: Result) -> Result:
        options = self.options
        if not (options.records or options.review or options.puzzles):
            return result
        env.reset(options=self.start_of(result.deal))
        with _no_mask_warnings(result.illegal_actions > 0):
            for action in result.actions:
                env.step(action)
        if options.puzzles and result.moves:
            result = result._replace(move=str(env.game.history[0]))
        if options.records:
            record = env.game.to_record()
            record["moves"] = [sys.intern(token) for token in record["moves"]]
            result = result._replace(record=record | (result.record or {}))
        if options.review:
            result = result._replace(review=self.review(env.game))
        return result

    def review(self, game: Game) -> Review:
        return solitaire_env.review(game, None, self.options.review_states, avoid_repeats=True)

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
        failure = PlayerError(f"on deal {deal}, move {move}, {self.report.agent} {problem}{more}")
        failure.deal, failure.move = deal, move
        if not isinstance(error, _BadActionError):
            trace = "".join(traceback.format_exception(error))
            failure.add_note(f"\nThe player's own error:\n{trace}")
        return failure


class _Batch:
    """Games that a policy or a planner plays in step. The env has a row for each of `_games`."""

    def __init__(self, match: Match, player: BatchPlayer, deals: Sequence[int]) -> None:
        self._match, self._options, self._player = match, match.options, player
        self._deals, self._games, self._ids = deals, np.arange(len(deals)), new_ids(len(deals))
        self._actions: list[list[int]] = [[] for _ in deals]

    def play(self) -> Iterator[Result]:
        began, seconds = time.process_time(), 0.0  # of each game in play, which share each step
        envs, illegal = self._envs(len(self._deals)), np.zeros(len(self._deals), np.int64)
        starts = [self._match.start_of(deal) for deal in self._deals]
        observations, info = envs.reset(
            options={key: [s[key] for s in starts] for key in starts[0]}
        )
        rows, over = self._games, info["end"] != End.PLAYING
        if self._player.needs_shuffled_rows:
            seen = GameBatch.from_env(envs, 0).observe()
            rows = np.argsort([seed_from(self._options.seed, o.tobytes()) % 2**63 for o in seen])
        while True:
            seconds += (time.process_time() - began) / len(rows)
            ended, rows = rows[over[rows]], rows[~over[rows]]
            homes = envs.cards_home[ended].tolist()
            for game, end, home in zip(self._games[ended], info["end"][ended], homes, strict=True):
                deal, actions, masked = self._deals[game], self._actions[game], int(illegal[game])
                moves = len(actions) - masked
                yield Result(deal, END_NAMES[int(end)], home, moves, masked, seconds, actions)
            if not len(rows):
                return

            began = time.process_time()
            ask = functools.partial(self._ask, envs, observations, info["action_mask"])
            try:
                chosen = ask(rows)
            except _PLAYER_ERRORS as error:
                raise self._locate_failure(ask, rows, error) from None
            games = self._games[rows]
            for game, action in zip(games.tolist(), chosen.tolist(), strict=True):
                self._actions[game].append(action)

            if 2 * len(rows) <= envs.num_envs:  # finished rows would take most of each step
                envs, self._games, rows = self._keep(envs, rows), games, np.arange(len(rows))
            step = np.zeros(envs.num_envs, np.int64)
            step[rows] = chosen
            with _no_mask_warnings(True):
                observations, _, terminated, truncated, info = envs.step(step)
            illegal[games] += info["illegal"][rows]
            over = terminated | truncated

    def _envs(self, rows: int) -> SolitaireVectorEnv:
        return SolitaireVectorEnv(
            rows,
            self._options.rules,
            observation=self._player.observation,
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

        def games() -> GameBatch:
            return fair_copy(GameBatch.from_env(envs, 0)[rows], self._options.seed)

        seen, ids = take(observations, rows), self._ids[self._games[rows]]
        returned = self._player.actions_for(
            Turn(self._options.rules, seen, take(masks, rows), games, ids)
        )
        return _checked_actions(returned, rows.shape, masks.shape[1])

    def _locate_failure(
        self, ask: Callable[[NDArray[Any]], object], rows: NDArray[Any], error: BaseException
    ) -> PlayerError:
        """Find the game that a batch failed on, by asking about each alone."""
        move = len(self._actions[self._games[rows[0]]]) + 1
        for row in rows[np.argsort(self._games[rows])].tolist():
            try:
                ask(np.array([row]))
            except _PLAYER_ERRORS as alone:
                if type(alone) is type(error):  # being asked twice may upset a planner's memory
                    return self._match.failure(alone, self._deals[self._games[row]], move)
        others = f", in a batch of {len(rows):,} games of which none fails alone" * (len(rows) > 1)
        return self._match.failure(error, self._deals[self._games[rows].min()], move, others)


def _settings_of(player: Player) -> dict[str, Any]:
    """A letter keeps a checksum from passing for a number."""
    weights, own = player.checksum(), player.settings if isinstance(player, TextPlayer) else {}
    return own | {"weights": f"w{weights}" if weights else "none"}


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


def _no_mask_warnings(needed: bool) -> contextlib.AbstractContextManager[None]:
    """A report counts masked actions itself. Changing the filters is unsafe in threads."""
    if not needed:
        return contextlib.nullcontext()
    return warnings.catch_warnings(action="ignore", category=MaskIgnoredWarning)

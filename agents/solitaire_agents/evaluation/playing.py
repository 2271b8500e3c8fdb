"""Playing deals: a policy's in one batch, an agent's one after another."""

import dataclasses
import functools
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from solitaire_env import (
    End,
    Game,
    GameBatch,
    Rules,
    SolitaireEnv,
    SolitaireVectorEnv,
    sample_actions,
)
from solitaire_env.encodings.kind import take
from solitaire_env.envs.masks import MaskIgnoredWarning
from solitaire_env.fairness import fair_copy, seed_from

from ..players import Act, BuiltIn, BuiltInPolicy, is_planner, new_game_ids
from .failures import Failure, checked_actions
from .named_player import NamedPlayer
from .report import END_NAMES

# A player that calls `sys.exit` has failed like any other.
_PLAYER_ERRORS = (Exception, SystemExit)


class Played(NamedTuple):
    """One finished game."""

    deal: int
    end: str
    cards_home: int
    illegal_actions: int
    seconds: float
    actions: NDArray[np.int32]


@dataclasses.dataclass(frozen=True)
class Match:
    """A player, and everything else that decides how its games go."""

    rules: Rules
    named: NamedPlayer
    seed: int
    step_limit: int

    def play(self, deals: Sequence[int]) -> tuple[list[Played], Failure | None]:
        """The games that finished, in the order of `deals`: all, unless the player fails."""
        _load_kernels(self.rules, self.named.observation)
        with _quiet_about_masks():
            if self.named.is_policy:
                return _Batch(self, deals).play()
            games: list[Played] = []
            for game in self._play_in_turn(deals):
                if isinstance(game, Failure):
                    return games, game
                games.append(game)
            return games, None

    def _play_in_turn(self, deals: Sequence[int]) -> Iterator[Played | Failure]:
        # Games never overlap, so an agent may keep a game's state on itself.
        env = SolitaireEnv(self.rules, observation=self.named.observation)
        width = int(env.encoding.action_space.n)
        for deal in deals:
            began = time.process_time()
            observation, info = env.reset(options={"deal": deal})
            actions, illegal = list[int](), 0
            while info["end"] == End.PLAYING and len(actions) < self.step_limit:
                try:
                    if not actions:
                        act = self._start(env.game, observation)
                    action = act(observation, info["action_mask"])
                    if type(action) is not int or not 0 <= action < width:
                        action = int(checked_actions(action, (), width))
                except _PLAYER_ERRORS as error:
                    yield Failure.of(error, deal, len(actions) + 1)
                    return
                observation, _, _, _, info = env.step(action)
                actions.append(action)
                illegal += info["illegal"]
            seconds = time.process_time() - began
            end, home = END_NAMES[info["end"]], env.game.cards_home
            yield Played(deal, end, home, illegal, seconds, np.array(actions, np.int32))

    def _start(self, game: Game, observation: Any) -> Act:
        # The seed comes from what the player is about to see, so it can give nothing away.
        arrays = observation.values() if isinstance(observation, dict) else [observation]
        seen = b"".join(array.tobytes() for array in arrays)
        rng = np.random.default_rng(seed_from(self.seed, seen))
        player = self.named.player
        if isinstance(player, BuiltIn):
            return player._start_at(game, rng)
        return player.start(self.rules, rng)


class _Batch:
    """Games that a policy or a planner plays in step. The env has a row for each of `_games`."""

    def __init__(self, match: Match, deals: Sequence[int]) -> None:
        self._match = match
        self._deals = deals
        self._games = np.arange(len(deals))
        self._plans = is_planner(match.named.player)
        self._ids = new_game_ids(len(deals) * self._plans)
        self._ends = np.zeros(len(deals), np.int64)
        self._steps = np.full(len(deals), -1)  # until the game is over
        self._home = np.full(len(deals), match.rules.head_start)
        self._illegal = np.zeros(len(deals), np.int64)
        self._actions: list[NDArray[np.int32]] = []

    def play(self) -> tuple[list[Played], Failure | None]:
        began = time.process_time()
        failure = self._run()
        seconds = time.process_time() - began
        steps = np.where(self._steps < 0, len(self._actions), self._steps)
        shares = (steps + 1) / (steps + 1).sum()
        actions = np.array(self._actions, np.int32).reshape(-1, len(self._deals))
        games = [
            Played(
                self._deals[game],
                END_NAMES[int(self._ends[game])],
                int(self._home[game]),
                int(self._illegal[game]),
                float(seconds * shares[game]),
                actions[: steps[game], game].copy(),
            )
            for game in np.flatnonzero(self._steps >= 0).tolist()
        ]
        return games, failure

    def _run(self) -> Failure | None:
        envs = self._envs(len(self._deals))
        observations, info = envs.reset(options={"deal": list(self._deals)})
        rows, over = self._games, info["end"] != End.PLAYING
        if self._plans:  # in the order of the deals, a row's place would give its deal away
            seen = GameBatch.from_env(envs, 0).observe()
            rows = np.argsort([seed_from(self._match.seed, o.tobytes()) % 2**63 for o in seen])
        while True:
            ended, rows = rows[over[rows]], rows[~over[rows]]
            self._ends[self._games[ended]] = info["end"][ended]
            self._steps[self._games[ended]] = len(self._actions)
            if not len(rows):
                return None

            ask = functools.partial(self._ask, envs, observations, info["action_mask"])
            try:
                chosen = ask(rows)
            except _PLAYER_ERRORS as error:
                return self._blame(ask, rows, error)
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
            self._match.rules,
            observation=self._match.named.observation,
            max_episode_steps=self._match.step_limit,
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
        player, seed = self._match.named.player, self._match.seed
        if self._plans:
            games = fair_copy(GameBatch.from_env(envs, 0)[rows], seed)
            returned = player.plan(games, self._ids[self._games[rows]])
        else:
            if isinstance(player, BuiltInPolicy):
                player = player.policy(self._match.rules)
            returned = player(take(observations, rows), take(masks, rows))
        return checked_actions(returned, rows.shape, masks.shape[1])

    def _blame(
        self, ask: Callable[[NDArray[Any]], object], rows: NDArray[Any], error: BaseException
    ) -> Failure:
        """Find the game that a batch failed on, by asking about each alone."""
        move = len(self._actions) + 1
        for row in rows[np.argsort(self._games[rows])].tolist():
            try:
                ask(np.array([row]))
            except _PLAYER_ERRORS as alone:
                if type(alone) is type(error):  # being asked twice may upset a planner's memory
                    return Failure.of(alone, self._deals[self._games[row]], move)
        failure = Failure.of(error, self._deals[self._games[rows].min()], move)
        others = f", in a batch of {len(rows):,} games of which none fails alone"
        return failure._replace(problem=failure.problem + others * (len(rows) > 1))


@functools.cache
def _load_kernels(rules: Rules, observation: str) -> None:
    """Loading or compiling them is no part of a game's time."""
    env = SolitaireEnv(rules, observation=observation)
    env.step(sample_actions(env.reset()[1]["action_mask"]))
    assert env.game
    envs = SolitaireVectorEnv(1, rules, observation=observation)
    envs.step(sample_actions(envs.reset()[1]["action_mask"]))


def replayed(env: SolitaireEnv, played: Played) -> Game:
    env.reset(options={"deal": played.deal})
    with _quiet_about_masks():
        for action in played.actions.tolist():
            env.step(action)
    return env.game


def _quiet_about_masks() -> AbstractContextManager[None]:
    """A report counts masked actions itself, where each new env would warn of them again."""
    return warnings.catch_warnings(action="ignore", category=MaskIgnoredWarning)

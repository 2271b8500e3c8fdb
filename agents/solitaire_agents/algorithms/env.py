"""The games that an algorithm trains on, and the count of what it has played."""

import dataclasses
import functools
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper
from numpy.typing import NDArray
from torch import Tensor

from solitaire_env import Encoding, Rules, SolitaireVectorEnv
from solitaire_env.encodings.kind import take
from solitaire_env.envs.registry import step_limit_for
from solitaire_env.envs.vector import states_of

from ..networks.calling import to_array
from .hyperparameters import Hyperparameters
from .workers import BudgetSpent

_encoding = functools.lru_cache(maxsize=8)(Encoding)


@dataclasses.dataclass
class Counts:
    steps: int = 0
    games: int = 0
    #: The games that were sure to be played out. `wins` and `cards_home` are totals over these.
    scored: int = 0
    wins: int = 0
    cards_home: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(count + vars(other)[name] for name, count in vars(self).items()))


class TrainingEnv(VectorWrapper):
    """A Gymnasium vector env that counts steps, games and wins for the run's curve.

    A game that ends is dealt again in the same step, and `info["final_obs"]` has its last
    observation. The run chooses the deals and the seed. Rewards are multiplied by `reward_scale`.
    """

    #: The env inside, for reading such things as `cards_home`. Its own steps would not be counted.
    env: SolitaireVectorEnv

    def __init__(
        self,
        rules: Rules,
        hyperparameters: Hyperparameters,
        observation: str,
        deals: Sequence[int] | None,
        seed: int,
    ) -> None:
        """Internal: the run makes it."""
        env = SolitaireVectorEnv(
            hyperparameters.envs,
            rules,
            deals=deals,
            observation=observation,
            reward=hyperparameters.reward,
            move_cost=hyperparameters.move_cost,
            max_episode_steps=step_limit_for(rules),
            autoreset_mode=AutoresetMode.DISABLED,
        )
        super().__init__(env)
        self.metadata = env.metadata | {"autoreset_mode": AutoresetMode.SAME_STEP}
        #: The game that is played.
        self.rules = rules
        #: The share of games that `cut_short` never ends. The win rate is theirs alone.
        self.play_out = 1.0
        #: How often `step` may yet be called. One call more ends `learn`, and the run with it.
        self.steps_left = sys.maxsize
        #: The games that the latest step won.
        self.won = np.zeros(self.num_envs, bool)
        self.counts, self.deadline = Counts(), float("inf")
        self._hyperparameters, self._rng = hyperparameters, np.random.default_rng([seed, 1])
        self._observations, self._info = env.reset(seed=seed)
        self._plays_out = np.ones(self.num_envs, bool)
        self._has_finished, self._is_cut = ~self._plays_out, ~self._plays_out

    @property
    def observations(self) -> Any:
        """The observations that the latest `step` or `reset` gave. The games begin dealt."""
        return self._observations

    @property
    def masks(self) -> NDArray[np.bool_]:
        """The masks that go with `observations`."""
        return self._info["action_mask"].view(bool)

    def observe(self, kind: str) -> Any:
        """The present positions in any kind of observation."""
        return _encoding(self.rules, kind).kind.observe(states_of(self.env))

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Deal new games. `seed` is not used, since each process must keep to its own deals."""
        self._has_finished[:] = False
        self._observations, self._info = self.env.reset(options=options)
        return self._observations, self._info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Take an action in each game, from an array or a tensor."""
        if not self.steps_left or time.monotonic() > self.deadline:
            raise BudgetSpent
        actions = to_array(actions) if isinstance(actions, Tensor) else actions
        seen, rewards, terminated, truncated, info = self.env.step(actions)
        truncated, self._is_cut = truncated | self._is_cut, np.zeros_like(self._is_cut)
        self._observations, self._info, done = seen, info, terminated | truncated
        self.won, self.steps_left = done & info["is_success"], self.steps_left - 1
        self.counts.steps += self.num_envs
        if done.any():
            self._count_games(done)
            last = np.full(self.num_envs, None, object)
            for row in np.flatnonzero(done):
                last[row] = take(seen, row)
            self._observations, self._info = self.env.reset(options={"reset_mask": done})
            self._info |= {"final_obs": last, "final_info": info}
            self._info |= {"_final_obs": done, "_final_info": done}
        rewards = (rewards * self._hyperparameters.reward_scale).astype(np.float32)
        return self._observations, rewards, terminated, truncated, self._info

    def cut_short(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Have the next step truncate the marked games, and return those that it will.

        The games that could be cut short and are not are mostly losses. So the share `play_out`
        is chosen before they begin, is never cut, and alone counts towards the win rate.
        """
        self._is_cut = rows & ~self._plays_out
        return self._is_cut

    def reward_left(self) -> NDArray[Any]:
        """The rewards that each game would yet get by winning, before the cost of its moves."""
        cards, is_by_card = self.rules.cards, self._hyperparameters.reward == "cards"
        share = (cards - self.env.cards_home) / (cards - self.rules.head_start)
        return self._hyperparameters.reward_scale * np.where(is_by_card, share, 1)

    @property
    def win_rate_is_biased(self) -> bool:
        """Whether many first games are still in play. Those that have ended are mostly losses."""
        return bool(0 < self._has_finished.mean() < 0.9)

    def _count_games(self, done: NDArray[np.bool_]) -> None:
        scored = done & self._plays_out
        totals = (done, scored, self.won[scored], self.env.cards_home[scored])
        self.counts += Counts(0, *(int(each.sum()) for each in totals))
        self._has_finished |= done
        self._plays_out[done] = self._rng.random(done.sum()) < self.play_out

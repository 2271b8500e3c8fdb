"""The native vector env as Stable-Baselines3 wants it."""

import inspect
import time
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from solitaire_env import SolitaireEnv, SolitaireError, SolitaireVectorEnv
from solitaire_env.deals import DealsLike
from solitaire_env.encodings.kind import take
from solitaire_env.engine.board import set_state_copying_arrays
from solitaire_env.envs.keywords import check_options
from solitaire_env.envs.registry import env_id_for
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import finite_number
from solitaire_env.variants import ENV_IDS

_INFO_NUMBERS = ("deal", "is_success", "illegal", "end")


class SolitaireVecEnv(VecEnv):
    """`num_envs` games in one compiled call a step. `game` is rules, a name or an env id.

    It behaves as a `DummyVecEnv` over single envs, each in a `Monitor`, and the last info of an
    episode also has "cards_home". The learner's rewards are multiplied by `reward_scale`, but not
    the returns in `info["episode"]`. Other keywords are the native env's, and `seed`.
    """

    __setstate__ = set_state_copying_arrays

    def __init__(
        self, game: RulesLike, num_envs: int = 256, *, reward_scale: float = 1.0, **options: Any
    ) -> None:
        self._reward_scale = finite_number("reward_scale", reward_scale, positive=True)
        name = game.removeprefix("solitaire_env:") if isinstance(game, str) else ""
        rules = as_rules(ENV_IDS[name].preset if name in ENV_IDS else game)
        changes = options.pop("rules", {})
        self.rules = rules.replace(**changes) if isinstance(changes, dict) else as_rules(changes)
        self._id = name if name in ENV_IDS else env_id_for(self.rules)
        if options.setdefault("max_episode_steps", ENV_IDS[self._id].step_limit) is None:
            options["max_episode_steps"] = -1
        seed = options.pop("seed", None)
        self._env = env = SolitaireVectorEnv(
            num_envs, self.rules, autoreset_mode=AutoresetMode.DISABLED, **options
        )
        self._keywords = {key: value for key, value in options.items() if key != "threads"}
        self._stand_ins: dict[int, gym.Env[Any, Any]] = {}
        self._row_seeds: dict[int, int] = {}
        self._started = False
        self._masks: NDArray[np.bool_] | None = None
        self._returns = np.zeros(env.num_envs)
        self._lengths = np.zeros(env.num_envs, np.int64)
        self._began = time.time()
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self.metadata = dict(SolitaireEnv.metadata)
        if seed is not None:
            self.seed(seed)

    def reset(self) -> Any:
        """Start every row, with the seeds and options set since the last reset."""
        chosen = [check_options(row or None) for row in self._options]
        options = {key: [row.get(key) for row in chosen] for key in ("deal", "position")}
        observations, info = self._env.reset(seed=list(self._seeds), options=options)
        self._row_seeds |= {row: seed for row, seed in enumerate(self._seeds) if seed is not None}
        self._reset_seeds()
        self._reset_options()
        self._started = True
        self._begin(np.arange(self.num_envs), info)
        return observations

    def _begin(self, rows: NDArray[Any], info: dict[str, Any]) -> None:
        self._returns[rows] = self._lengths[rows] = 0
        self._masks = info["action_mask"].astype(bool)
        for row in rows.tolist():
            numbers = {key: info[key].item(row) for key in _INFO_NUMBERS}
            self.reset_infos[row] = {"action_mask": info["action_mask"][row].copy(), **numbers}

    def step_async(self, actions: NDArray[Any]) -> None:
        """Note the actions that `step_wait` will take."""
        self.actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Step every row, and deal again in those that end."""
        self._masks = None
        observations, rewards, terminated, truncated, info = self._env.step(self.actions)
        self._returns += rewards
        self._lengths += 1
        columns = (*(info[key] for key in _INFO_NUMBERS), truncated & ~terminated)
        infos = [
            {
                "action_mask": mask,
                "deal": deal,
                "is_success": won,
                "illegal": illegal,
                "end": end,
                "TimeLimit.truncated": cut_off,
            }
            for mask, deal, won, illegal, end, cut_off in zip(
                info["action_mask"], *(column.tolist() for column in columns), strict=True
            )
        ]
        done = terminated | truncated
        rows = np.flatnonzero(done)
        if len(rows):
            home, elapsed = self._env.cards_home, round(time.time() - self._began, 6)
            for row in rows.tolist():
                total, length = round(self._returns.item(row), 6), self._lengths.item(row)
                infos[row]["episode"] = {"r": total, "l": length, "t": elapsed}
                infos[row]["terminal_observation"] = take(observations, row)
                infos[row]["cards_home"] = home.item(row)
            observations, info = self._env.reset(options={"reset_mask": done})
        self._begin(rows, info)
        return observations, (rewards * self._reward_scale).astype(np.float32), done, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """The current masks, a row for each game."""
        return self._env.action_masks() if self._masks is None else self._masks.copy()

    def set_deals(self, deals: DealsLike | None) -> None:
        """Draw from these deals, as the keyword `deals` does, from each row's next reset."""
        self._env.set_deals(deals)
        self._keywords["deals"] = deals
        for env in self._stand_ins.values():
            env.get_wrapper_attr("set_deals")(deals)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a method of the single env on some rows. `set_deals` must be for all of them."""
        rows = self._rows(indices)
        if method_name in ("action_masks", "render"):
            results = self.action_masks() if method_name == "action_masks" else self._env.render()
            return [None if results is None else results[row] for row in rows]
        if method_name == "get_state":
            return [self._env.get_state(row) for row in rows]
        if method_name == "set_deals":
            if len(set(rows)) < self.num_envs:
                raise SolitaireError("all the rows draw from the same deals: leave out indices")
            self.set_deals(*args, **kwargs)
            return [None] * len(rows)
        return [self._call(row, method_name, *args, **kwargs) for row in rows]

    def _call(self, row: int, name: str, /, *args: Any, **kwargs: Any) -> Any:
        env = self._stand_in(row)
        result = env.get_wrapper_attr(name)(*args, **kwargs)
        self._masks = None
        self._env.set_state(row, env.get_wrapper_attr("get_state")())
        if name == "reset":
            self._returns[row] = self._lengths[row] = 0
            self._row_seeds[row] = env.np_random_seed
        return result

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of the single env, for some rows. A row's `game` has no history."""
        if attr_name == "render_mode":
            return [self._env.render_mode for _ in self._rows(indices)]
        return [self._attribute(row, attr_name) for row in self._rows(indices)]

    def _attribute(self, row: int, name: str) -> Any:
        value = self._stand_in(row).get_wrapper_attr(name)
        if not inspect.ismethod(value):
            return value
        return lambda *args, **kwargs: self.env_method(name, *args, indices=row, **kwargs)[0]

    def has_attr(self, attr_name: str) -> bool:
        """Whether the single env has this attribute."""
        return self._stand_in(0).has_wrapper_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Keep a value for `get_attr`. As in `DummyVecEnv`, it changes none of the settings."""
        if attr_name == "np_random":
            raise SolitaireError("the rows take no generators of their own: call seed instead")
        for row in self._rows(indices):
            setattr(self._stand_in(row), attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """True for `Monitor` and `TimeLimit`, whose work this env does."""
        wrapped = issubclass(Monitor, wrapper_class) or is_wrapped(self._stand_in(0), wrapper_class)
        return [wrapped for _ in self._rows(indices)]

    def get_images(self) -> list[Any]:
        """A frame for each row, if `render_mode` is "rgb_array"."""
        if self.render_mode == "rgb_array":
            return self.env_method("render")
        warnings.warn(f"render_mode is {self.render_mode}, so there are no images", stacklevel=2)
        return [None] * self.num_envs

    def close(self) -> None:
        """Close the window, if one is open."""
        self._env.close()

    def _rows(self, indices: VecEnvIndices) -> list[int]:
        every = range(self.num_envs)
        return [*every] if indices is None else [every[row] for row in self._get_indices(indices)]

    def _stand_in(self, row: int) -> gym.Env[Any, Any]:
        """A single env in the state of a row, which answers for whatever a row lacks."""
        if row not in self._stand_ins:
            keywords = self._keywords | {"render_mode": None}
            self._stand_ins[row] = gym.make(self._id, rules=self.rules, **keywords)
            self._stand_ins[row].reset()
        env = self._stand_ins[row]
        if self._row_seeds.get(row, env.np_random_seed) != env.np_random_seed:
            env.reset(seed=self._row_seeds[row])
        if self._started:
            env.get_wrapper_attr("set_state")(self._env.get_state(row))
        return env

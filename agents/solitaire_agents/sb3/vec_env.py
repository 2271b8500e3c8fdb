"""The native vector env as Stable-Baselines3 wants it."""

import time
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from solitaire_env import SolitaireError, SolitaireVectorEnv
from solitaire_env.encodings.kind import take
from solitaire_env.envs.registry import step_limit_for
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import finite_number
from solitaire_env.variants import ENV_IDS


class SolitaireVecEnv(VecEnv):
    """`num_envs` games in one compiled call a step. `game` is rules, a name or an env id.

    The learner's rewards are multiplied by `reward_scale`; other keywords are the native env's.
    A row's info is empty until its episode ends (or holds only `illegal`), and then includes
    `episode`, with the unscaled return, so no Monitor is needed.
    """

    def __init__(
        self, game: RulesLike, num_envs: int = 256, *, reward_scale: float = 1.0, **options: Any
    ) -> None:
        self._reward_scale = finite_number("reward_scale", reward_scale, positive=True)
        name = game.removeprefix("solitaire_env:") if isinstance(game, str) else ""
        rules = as_rules(ENV_IDS[name][0] if name in ENV_IDS else game)
        changes = options.pop("rules", {})
        rules = rules.replace(**changes) if isinstance(changes, dict) else as_rules(changes)
        options.setdefault("max_episode_steps", step_limit_for(rules))
        self._seed = options.pop("seed", None)
        self._env = env = SolitaireVectorEnv(
            num_envs, rules, autoreset_mode=AutoresetMode.DISABLED, **options
        )
        self.rules = rules
        self._returns = np.zeros(env.num_envs)
        self._lengths = np.zeros(env.num_envs, np.int64)
        self._masks: NDArray[np.bool_] | None = None
        self._began = time.time()
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        if self._seed is not None:
            self.seed(self._seed)

    def reset(self) -> NDArray[Any]:
        """Start every row, with the seeds and options set since the last reset."""
        options = {key: [row.get(key) for row in self._options] for key in ("deal", "position")}
        observations, info = self._env.reset(seed=list(self._seeds), options=options)
        self._reset_seeds()
        self._reset_options()
        self._masks = info["action_mask"].view(bool)
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = [{"deal": deal} for deal in info["deal"].tolist()]
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        """Note the actions that `step_wait` will take."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Step every row, and deal again in those that end."""
        observations, rewards, terminated, truncated, info = self._env.step(self._actions)
        done = terminated | truncated
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]]
        infos = [{"illegal": True} if illegal else {} for illegal in info["illegal"].tolist()]
        if done.any():
            home, elapsed = self._env.cards_home, time.time() - self._began
            for row in np.flatnonzero(done).tolist():
                total, length = float(self._returns[row]), int(self._lengths[row])
                infos[row] = {
                    **{
                        key: info[key][row].item()
                        for key in ("is_success", "illegal", "deal", "end")
                    },
                    "terminal_observation": take(observations, row),
                    "TimeLimit.truncated": not terminated[row],
                    "episode": {"r": total, "l": length, "t": elapsed},
                    "cards_home": int(home[row]),
                }
            self._returns[done] = self._lengths[done] = 0
            observations, info = self._env.reset(options={"reset_mask": done})
        self._masks = info["action_mask"].view(bool)
        return observations, (rewards * self._reward_scale).astype(np.float32), done, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """The current masks, a row for each game."""
        return self._env.action_masks() if self._masks is None else self._masks

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        """Call a method of the single env on some rows."""
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[list(self._get_indices(indices))]
        if method_name in ("get_state", "set_state"):
            method = getattr(self._env, method_name)
            results = [method(row, *args, **kwargs) for row in self._get_indices(indices)]
            self._masks = self._env.action_masks()
            return results
        raise AttributeError(f"the rows of a SolitaireVecEnv have no method {method_name!r}")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of the single env, for some rows."""
        if attr_name in ("observation_space", "action_space"):
            attr_name = f"single_{attr_name}"
        return [getattr(self._env, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Refused: settings are keywords of the constructor."""
        raise SolitaireError(f"cannot set {attr_name!r}: pass settings when making the env")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """True for `Monitor` alone, whose work this env does."""
        return [wrapper_class.__name__ == "Monitor"] * len(list(self._get_indices(indices)))

    def get_images(self) -> list[Any]:
        """A frame for each row."""
        return list(self._env.render())

    def close(self) -> None:
        """Close the window, if one is open."""
        self._env.close()

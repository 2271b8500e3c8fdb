"""The native vector env as Stable-Baselines3 wants it."""

import time
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from solitaire_env import SolitaireError, SolitaireVectorEnv
from solitaire_env.encodings.kind import take
from solitaire_env.engine import episode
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
        self._began = time.time()
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        if self._seed is not None:
            self.seed(self._seed)

    def reset(self) -> NDArray[Any]:
        options = {key: [row.get(key) for row in self._options] for key in ("deal", "position")}
        observations, info = self._env.reset(seed=list(self._seeds), options=options)
        self._reset_seeds()
        self._reset_options()
        self._masks = info["action_mask"].view(bool)
        self._returns[:] = 0
        self.reset_infos = [{"deal": deal} for deal in info["deal"].tolist()]
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        output = self._env._step(self._actions)
        flags = output.flags
        done = flags[episode.TERMINATED] | flags[episode.TRUNCATED]
        self._returns += output.rewards
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(flags[episode.WAS_ILLEGAL]).tolist():
            infos[row]["illegal"] = True
        if done.any():
            episodes = self._env._rows.episodes
            steps, home = episodes["steps"], episodes["state"]["home"]
            elapsed = time.time() - self._began
            for row in np.flatnonzero(done).tolist():
                infos[row] = {
                    "terminal_observation": take(output.observations, row),
                    "TimeLimit.truncated": not flags[episode.TERMINATED, row],
                    "episode": {"r": float(self._returns[row]), "l": int(steps[row]), "t": elapsed},
                    "is_success": bool(flags[episode.SUCCESS, row]),
                    "illegal": bool(flags[episode.WAS_ILLEGAL, row]),
                    "deal": int(output.numbers[episode.DEAL, row]),
                    "end": int(output.numbers[episode.END, row]),
                    "cards_home": int(home[row]),
                }
            self._returns[done] = 0
            self._env._rows.restart(done, output)
        self._masks = output.masks.view(bool)
        rewards = (output.rewards * self._reward_scale).astype(np.float32)
        return output.observations, rewards, done, infos

    def action_masks(self) -> NDArray[np.bool_]:
        self._env._require_reset()
        return self._masks

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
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
        if attr_name in ("observation_space", "action_space"):
            attr_name = f"single_{attr_name}"
        return [getattr(self._env, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise SolitaireError(f"cannot set {attr_name!r}: pass settings when making the env")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # It reports episodes as Monitor does, which is what SB3 means to ask.
        return [wrapper_class.__name__ == "Monitor"] * len(list(self._get_indices(indices)))

    def get_images(self) -> list[Any]:
        return list(self._env.render())

    def close(self) -> None:
        self._env.close()

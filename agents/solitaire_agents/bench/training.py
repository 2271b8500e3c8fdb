"""Loops of MaskablePPO learning, with our adapters and with Stable-Baselines3's own."""

import functools
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv

from solitaire_env import Rules
from solitaire_env.envs.registry import env_id_for

from ..common.ppo import new_env
from ..registry import recipe_for
from .loops import Loop


def learning(game: str, policy: str, *, stock_parts: bool) -> Loop:
    """The network and the hyperparameters are those of `solitaire train` either way."""
    rules = Rules.named(game)
    recipe = recipe_for(policy, rules)
    options: dict[str, Any] = {"seed": 0, "device": "cpu"}
    if stock_parts:
        make = functools.partial(
            gym.make, env_id_for(rules), observation=recipe.observation, move_cost=recipe.move_cost
        )
        env: Any = DummyVecEnv([make] * recipe.envs)
        options["rollout_buffer_class"] = None
    else:
        env = new_env(rules, recipe)
    model = recipe.trainer().new_model(recipe, env, **options)

    def loop() -> int:
        model.learn(1, reset_num_timesteps=False)  # one rollout, and its update
        return recipe.envs * recipe.rollout

    return loop

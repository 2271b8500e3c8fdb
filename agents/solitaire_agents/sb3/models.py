"""Loading stored weights into MaskablePPO."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.save_util import load_from_zip_file

from solitaire_env import FormatError, SolitaireError
from solitaire_env.encodings.encoding import rules_of_space
from solitaire_env.rules import RulesLike, as_rules

from ..baselines.table import find_weights, from_file
from ..recipes import PPORecipe, recipe_for
from ..storage.weights import Weights, is_sb3_zip, read_weights
from .buffer import MoveScoringBuffer
from .move_scoring import MoveScoringPolicy
from .vec_env import SolitaireVecEnv

_ADAM = {"eps": 1e-5, "fused": True}


def new_model(
    rules: RulesLike, policy: str, recipe: PPORecipe, env: Any = None, **options: Any
) -> MaskablePPO:
    """An untrained model. `options` are MaskablePPO's, and override the recipe."""
    if env is None:
        env = SolitaireVecEnv(
            rules,
            recipe.envs,
            reward=recipe.reward,
            reward_scale=recipe.reward_scale,
            move_cost=recipe.move_cost,
        )
    shape: dict[str, Any] = {"net_arch": list(recipe.layers), "optimizer_kwargs": _ADAM}
    if policy == "moves":
        shape["rules"] = as_rules(rules).to_dict()
    settings: dict[str, Any] = {
        "learning_rate": recipe.learning_rate,
        "n_steps": recipe.rollout,
        "batch_size": recipe.batch,
        "n_epochs": recipe.epochs,
        "gamma": recipe.gamma,
        "gae_lambda": recipe.gae_lambda,
        "ent_coef": recipe.entropy,
        "rollout_buffer_class": MoveScoringBuffer,
        "policy_kwargs": shape,
    }
    kind = MoveScoringPolicy if policy == "moves" else "MlpPolicy"
    return MaskablePPO(kind, env, **settings | options)


def load_model(
    source: str | os.PathLike[str],
    game: RulesLike | None = None,
    env: Any = None,
    **options: Any,
) -> Any:
    """A MaskablePPO with the weights of `ppo`, `mlp`, a run or a model file, ready to `learn`.

    A name needs the `game`, or an `env` of it. By default the env and the hyperparameters are those
    of `solitaire train`, at a tenth of its learning rate; `options` go to MaskablePPO.
    """
    name = os.fspath(source)
    if game is None and env is not None:
        game = rules_of_space(env.observation_space)
    path = find_weights(source, None if game is None else as_rules(game))
    if is_sb3_zip(path):
        return _load_zip(path, env, options)

    weights, agent = read_weights(path), from_file(name, path)
    rules = weights.rules if game is None else as_rules(game)
    agent._check(rules)
    recipe = recipe_for(weights.policy, rules)
    if not isinstance(recipe, PPORecipe):
        raise SolitaireError(f"{name} is a search agent's value network, not a MaskablePPO policy")
    recipe = dataclasses.replace(recipe, **agent.shape, learning_rate=recipe.learning_rate / 10)
    model = new_model(rules, weights.policy, recipe, env, **options)
    load_layers(model.policy, weights)
    return model


def load_layers(network: torch.nn.Module, weights: Weights, prefix: str = "") -> None:
    shapes = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    layers = weights.layers({prefix + name: shape for name, shape in shapes.items()})
    network.load_state_dict(dict(zip(shapes, map(torch.tensor, layers), strict=True)))


def _load_zip(path: Path, env: Any, options: dict[str, Any]) -> Any:
    try:
        data = load_from_zip_file(path, device="cpu")[0] or {}
        algorithm: Any = PPO if "clip_range" in data else DQN if "exploration_rate" in data else A2C
        if any("Maskable" in base.__name__ for base in data["policy_class"].__mro__):
            algorithm = MaskablePPO
        return algorithm.load(path, env, **options)
    except Exception as error:  # unpickling can fail in any way
        raise FormatError(
            f"{path}: the model is damaged, or cannot be loaded here "
            f"({type(error).__name__}: {error})"
        ) from error

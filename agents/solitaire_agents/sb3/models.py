"""MaskablePPO as `solitaire train` sets it up, new or with stored weights."""

import dataclasses
import os
from typing import Any

import torch
from sb3_contrib import MaskablePPO

from solitaire_env import Rules, SolitaireError
from solitaire_env.encodings.encoding import rules_of_space
from solitaire_env.rules import RulesLike, as_rules

from ..common.soap import Soap
from ..common.vec_env import SolitaireVecEnv
from ..graph.policy import CardGraphPolicy
from ..ppo.buffer import MoveScoringBuffer
from ..ppo.policy import MoveScoringPolicy
from ..recipes import GraphRecipe, PolicyRecipe, PPORecipe, recipe_for
from ..registry import find_weights, from_file
from ..storage.weights import Weights, is_sb3_zip, read_weights
from .zips import load_zip


def new_env(rules: Rules, recipe: PolicyRecipe, **options: Any) -> SolitaireVecEnv:
    """The games that a recipe trains on. `options` are the env's."""
    return SolitaireVecEnv(
        rules,
        recipe.envs,
        observation=recipe.observation,
        reward=recipe.reward,
        reward_scale=recipe.reward_scale,
        move_cost=recipe.move_cost,
        **options,
    )


def new_model(
    rules: Rules,
    policy: str,
    recipe: PolicyRecipe,
    env: Any = None,
    algorithm: type[MaskablePPO] = MaskablePPO,
    **options: Any,
) -> Any:
    """An untrained model. `options` are MaskablePPO's, and override the recipe."""
    settings: dict[str, Any] = {
        "env": new_env(rules, recipe) if env is None else env,
        "learning_rate": recipe.learning_rate,
        "n_steps": recipe.rollout,
        "batch_size": recipe.batch,
        "n_epochs": recipe.epochs,
        "gamma": recipe.gamma,
        "gae_lambda": recipe.gae_lambda,
        "ent_coef": recipe.entropy,
        "vf_coef": recipe.value_weight,
    }
    return algorithm(**settings | _network(rules, policy, recipe) | options)


def _network(rules: Rules, policy: str, recipe: PolicyRecipe) -> dict[str, Any]:
    if isinstance(recipe, GraphRecipe):
        shape = {"width": recipe.width, "rounds": recipe.rounds, "optimizer_class": Soap}
        return {"policy": CardGraphPolicy, "policy_kwargs": shape, "max_grad_norm": 1.0}
    assert isinstance(recipe, PPORecipe)
    shape = {"net_arch": list(recipe.layers), "optimizer_kwargs": {"eps": 1e-5, "fused": True}}
    return {
        "policy": MoveScoringPolicy if policy == "moves" else "MlpPolicy",
        "policy_kwargs": shape | ({"rules": rules.to_dict()} if policy == "moves" else {}),
        "rollout_buffer_class": MoveScoringBuffer,
    }


def load_model(
    source: str | os.PathLike[str],
    game: RulesLike | None = None,
    env: Any = None,
    **options: Any,
) -> Any:
    """A MaskablePPO with the weights of `graph`, `ppo`, `mlp`, a run or a file, ready to `learn`.

    A name needs the `game`, or an `env` of it. By default the env and the hyperparameters are those
    of `solitaire train`, at a tenth of its learning rate; `options` go to MaskablePPO.
    """
    name = os.fspath(source)
    if game is None and env is not None:
        game = rules_of_space(env.observation_space)
    path = find_weights(source, None if game is None else as_rules(game))
    if is_sb3_zip(path):
        return load_zip(path, env, options)

    weights, agent = read_weights(path), from_file(name, path)
    rules = weights.rules if game is None else as_rules(game)
    agent._check(rules)
    recipe = recipe_for(weights.policy, rules)
    if not isinstance(recipe, PolicyRecipe):
        raise SolitaireError(f"{name} is a search agent's value network, not a MaskablePPO policy")
    recipe = dataclasses.replace(recipe, **agent.shape, learning_rate=recipe.learning_rate / 10)
    model = new_model(rules, weights.policy, recipe, env, **options)
    load_layers(model.policy, weights)
    return model


def load_layers(network: torch.nn.Module, weights: Weights, prefix: str = "") -> None:
    shapes = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    layers = weights.layers({prefix + name: shape for name, shape in shapes.items()})
    network.load_state_dict(dict(zip(shapes, map(torch.tensor, layers), strict=True)))

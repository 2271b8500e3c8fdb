"""Stored weights as a Stable-Baselines3 model that is ready to learn."""

import os
from pathlib import Path
from typing import Any

from sb3_contrib import MaskablePPO

from solitaire_env import Encoding, Rules, SolitaireError
from solitaire_env.encodings.encoding import rules_of_space
from solitaire_env.rules import RulesLike, as_rules

from ..common.arrays import load_arrays
from ..common.ppo import new_env
from ..common.recipe import PPORecipe
from ..common.vec_env import SolitaireVecEnv
from ..graph.agent import GraphAgent, with_reward_scale
from ..moves.buffer import share_features
from ..moves.policy import MoveScoringPolicy
from ..registry import find_weights, from_file, recipe_for
from ..storage.weights import is_sb3_zip, read_weights
from .inputs import ModelInputs, used_vec_normalize
from .player import load_zip


def load_model(
    source: str | os.PathLike[str],
    game: RulesLike | None = None,
    env: Any = None,
    **options: Any,
) -> Any:
    """A MaskablePPO with the weights of `graph`, `ppo`, `mlp`, a run or a file, ready to `learn`.

    A name needs the `game`, or an `env` of it. By default the env and the hyperparameters are those
    of `solitaire train`, at a tenth of its learning rate. A `.zip` keeps its own hyperparameters,
    and gets an env with the default rewards. `options` go to MaskablePPO, and `policy_kwargs` are
    added to the model's own.
    """
    rules = None if game is None else as_rules(game)
    if rules is None and env is not None:
        rules = rules_of_space(env.observation_space)
    path = find_weights(source, rules)
    if is_sb3_zip(path):
        return _from_zip(path, rules, env, options)

    weights = read_weights(path)
    if "network" in weights.card:
        raise SolitaireError(f"{source} is your own network: load_network gives it as a module")
    agent, rules = from_file(os.fspath(source), path), rules or weights.rules
    agent.check(rules)
    recipe = recipe_for(weights.policy, rules)
    if not isinstance(recipe, PPORecipe):
        raise SolitaireError(f"{source} is a value network or the like, not a MaskablePPO policy")
    recipe = recipe.changed(agent.shape | {"learning_rate": recipe.learning_rate / 10})
    if env is None:
        env = new_env(rules, recipe)
        if isinstance(agent, GraphAgent):
            weights = with_reward_scale(weights, recipe.reward_scale)
    model = new_model(recipe, env, **options)
    load_arrays(model.policy, weights.arrays)
    return model


def new_model(recipe: PPORecipe, env: Any, **options: Any) -> Any:
    """An untrained MaskablePPO with a recipe's hyperparameters, which `options` override."""
    trainer: Any = recipe.trainer()
    arguments: dict[str, Any] = {
        "learning_rate": recipe.learning_rate,
        "n_steps": recipe.rollout,
        "batch_size": recipe.batch,
        "n_epochs": recipe.epochs,
        "gamma": recipe.gamma,
        "gae_lambda": recipe.gae_lambda,
        "ent_coef": recipe.entropy,
        "vf_coef": recipe.value_weight,
        "max_grad_norm": trainer.max_grad_norm,
        **trainer.model_options(recipe),
    }
    kept, given = dict(arguments["policy_kwargs"]), options.get("policy_kwargs") or {}
    if "optimizer_class" in given:
        kept.pop("optimizer_kwargs", None)
    arguments |= options | {"policy_kwargs": kept | given}
    return share_features(MaskablePPO(env=env, **arguments))


def _from_zip(path: Path, rules: Rules | None, env: Any, options: dict[str, Any]) -> Any:
    stored = load_zip(path)
    if env is None:
        env = _env_for(stored, rules)
    policy_kwargs = stored.policy_kwargs | (options.pop("policy_kwargs", None) or {})
    if rules and isinstance(stored.policy, MoveScoringPolicy):
        policy_kwargs["rules"] = rules.to_dict()
    replaced = {"policy_kwargs": policy_kwargs} | (options.pop("custom_objects", None) or {})
    try:
        model = type(stored).load(path, env, custom_objects=replaced, **options)
    except (ValueError, RuntimeError, TypeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise SolitaireError(f"{path} does not fit this env or these options: {reason}") from error
    return share_features(model)


def _env_for(model: Any, rules: Rules | None) -> SolitaireVecEnv | None:
    """Games like those that a model learnt from, unless it saw them through wrappers."""
    own = rules_of_space(model.observation_space)
    if own and not used_vec_normalize(model):
        kind = ModelInputs(model).kind
        if Encoding(own, kind).observation_space == model.observation_space:
            return SolitaireVecEnv(rules or own, model.n_envs, observation=kind)
    if rules:
        raise SolitaireError("this model learnt through wrappers: pass an env that has them too")
    return None

"""Stored weights as a Stable-Baselines3 model that is ready to learn."""

import os
from pathlib import Path
from typing import Any

import gymnasium as gym
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv

from solitaire_env import Encoding, Rules, SolitaireError
from solitaire_env.encodings.encoding import rules_of_space
from solitaire_env.envs.registry import env_id_for
from solitaire_env.rules import RulesLike, as_rules

from ..algorithms.ppo import PPO
from ..algorithms.recipes import RECIPES
from ..networks.building import load_arrays
from ..networks.files import network_from, scale_values
from ..networks.soap import Soap
from ..players.flat_networks import NumpyMlp, NumpyMoveScorer
from ..storage.finding import find_weights
from ..storage.weights import is_sb3_zip, read_weights
from .buffer import MoveScoringBuffer
from .inputs import ModelInputs, used_vec_normalize
from .player import load_zip
from .policies import CardGraphPolicy, MoveScoringPolicy
from .vec_env import SolitaireVecEnv

_POLICIES = {"graph": CardGraphPolicy, "moves": MoveScoringPolicy, "mlp": MaskableActorCriticPolicy}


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
    if weights.policy not in _POLICIES:
        raise SolitaireError(f"{source} is a value network or the like, not a MaskablePPO policy")
    policy, rules = weights.policy, rules or weights.rules
    recipe = recipe_for(policy, rules)
    options = {"learning_rate": recipe.learning_rate / 10} | options
    if policy == "graph":
        net: Any = network_from(weights)
        shape = {"width": net.card.out_features, "rounds": len(net.rounds)}
        scale = recipe.reward_scale if env is None else weights.reward_scale
        model = new_model(policy, rules, env, shape, **options)
        model.policy.net.load_state_dict(scale_values(net, net.loaded_card, scale).state_dict())
    else:
        played = (NumpyMlp if policy == "mlp" else NumpyMoveScorer)(weights)
        played.check(os.fspath(source), rules)
        model = new_model(policy, rules, env, played.shape, **options)
        load_arrays(model.policy, weights.arrays)
    return model


def recipe_for(policy: str, rules: Rules) -> PPO.Hyperparameters:
    """The hyperparameters that `solitaire train` has for a `--policy`."""
    return PPO.Hyperparameters(RECIPES[policy].defaults_for(rules, PPO))


def dummy_vec_env(policy: str, rules: Rules) -> DummyVecEnv:
    """A recipe's games as single envs, which `solitaire bench` sets against `SolitaireVecEnv`."""
    recipe, kind = recipe_for(policy, rules), "graph" if policy == "graph" else "flat"
    keywords: dict[str, Any] = {"observation": kind, "move_cost": recipe.move_cost}
    return DummyVecEnv([lambda: gym.make(env_id_for(rules), **keywords)] * recipe.envs)


def new_model(policy: str, rules: Rules, env: Any, shape: dict[str, Any], **options: Any) -> Any:
    """An untrained MaskablePPO with a recipe's env and hyperparameters. `options` override them."""
    recipe = recipe_for(policy, rules)
    if env is None:
        env = SolitaireVecEnv(
            rules,
            recipe.envs,
            observation="graph" if policy == "graph" else "flat",
            reward_scale=recipe.reward_scale,
            move_cost=recipe.move_cost,
        )
    if policy == "graph":
        policy_kwargs = shape | {"optimizer_class": Soap}
    else:
        adam = {"eps": 1e-5, "fused": True}
        policy_kwargs = {"net_arch": list(shape["layers"]), "optimizer_kwargs": adam}
    arguments: dict[str, Any] = {
        "policy": _POLICIES[policy],
        "rollout_buffer_class": None if policy == "graph" else MoveScoringBuffer,
        "learning_rate": recipe.learning_rate,
        "n_steps": recipe.rollout,
        "batch_size": recipe.batch,
        "n_epochs": recipe.epochs,
        "gamma": recipe.gamma,
        "gae_lambda": recipe.gae_lambda,
        "ent_coef": recipe.entropy,
        "vf_coef": recipe.value_weight,
        "max_grad_norm": recipe.max_grad_norm,
    }
    given = options.get("policy_kwargs") or {}
    if "optimizer_class" in given:
        policy_kwargs.pop("optimizer_kwargs", None)
    arguments |= options | {"policy_kwargs": policy_kwargs | given}
    return MaskablePPO(env=env, **arguments)


def _from_zip(path: Path, rules: Rules | None, env: Any, options: dict[str, Any]) -> Any:
    stored = load_zip(path)
    if env is None:
        env = _env_for(stored, rules)
    policy_kwargs = stored.policy_kwargs | (options.pop("policy_kwargs", None) or {})
    if rules and isinstance(stored.policy, MoveScoringPolicy):
        policy_kwargs["rules"] = rules.to_dict()
    replaced = {"policy_kwargs": policy_kwargs} | (options.pop("custom_objects", None) or {})
    try:
        return type(stored).load(path, env, custom_objects=replaced, **options)
    except (ValueError, RuntimeError, TypeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise SolitaireError(f"{path} does not fit this env or these options: {reason}") from error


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

"""Turns whatever names a player into one."""

import hashlib
import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

from .players import Agent, BuiltIn, BuiltInPolicy, Planner, Policy, is_planner
from .registry import NAMES, built_in, from_file
from .storage.runs import find_model
from .storage.weights import is_sb3_zip

Player: TypeAlias = Agent | Planner | Policy

_OBJECT = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")


@overload
def load_agent(source: Literal["greedy", "mlp", "ppo", "graph"]) -> BuiltInPolicy: ...
@overload
def load_agent(source: Literal["random", "search", "solver"]) -> BuiltIn: ...
@overload
def load_agent(source: str | os.PathLike[str]) -> Player: ...
def load_agent(source: str | os.PathLike[str]) -> Player:
    """A built-in by name, the agent of a run's folder or a model file, or `module:object`.

    The names are random, greedy, mlp, ppo, graph, search and solver, or a version such as `ppo-v0`.
    A Stable-Baselines3 `.zip` and `module:object` run code as they load: use only ones you trust.
    """
    if not isinstance(source, str | os.PathLike):
        raise SolitaireError(f"load_agent takes a name or a path, not {brief(source)}")
    if isinstance(source, str) and (agent := built_in(source.strip().lower())):
        return agent
    name = os.fspath(source)
    if name and (path := find_model(name)):
        if is_sb3_zip(path):
            from .sb3.zips import load_zip_player

            return load_zip_player(path)
        return from_file(name, path)
    if found := _OBJECT.fullmatch(name):
        return _checked(_import_object(found["module"], found["name"]))
    raise SolitaireError(
        f"no agent {name[:200]!r}: it is not a file, a run's folder, module:object or a built-in "
        f"({', '.join(NAMES)})"
    )


def as_player(given: Any) -> Player:
    """A policy or an agent, from one of those or from anything that `evaluate` takes."""
    return load_agent(given) if isinstance(given, str | os.PathLike) else _checked(given)


def fingerprint(source: str) -> str:
    """Text that changes when the weights or the module behind a loaded agent do."""
    if agent := built_in(source.strip().lower()):
        return agent.name
    if path := find_model(source):
        return _digest(path)
    module = source.rpartition(":")[0]
    name = Path(module).stem if module.endswith(".py") else module
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return f"{source} {_digest(file)}" if file.is_file() else source


def _digest(path: Path) -> str:
    return hashlib.blake2b(path.read_bytes()).hexdigest()


def _checked(player: Any) -> Player:
    if isinstance(player, type):
        try:
            player = player()
        except Exception as error:
            raise SolitaireError(f"could not make a {player.__name__}: {error}") from error
    if hasattr(player, "predict") and hasattr(player, "observation_space"):
        from .sb3.player import model_player

        return model_player(player)
    if not (callable(player) or callable(getattr(player, "start", None)) or is_planner(player)):
        raise SolitaireError(
            f"{brief(player)} is no player: give a policy (observations, masks) -> actions, an "
            "agent with start(rules, rng), or a planner with plan(games, ids)"
        )
    return player


def _import_object(module: str, name: str) -> Any:
    # A console script, unlike `python`, does not look in the current folder.
    folder = os.getcwd()
    if module.endswith(".py"):
        folder, module = os.path.split(os.path.abspath(module.removesuffix(".py")))
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        found: Any = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise SolitaireError(
            f"could not import {module}: {type(error).__name__}: {error}"
        ) from error
    for part in name.split("."):
        if not hasattr(found, part):
            raise SolitaireError(f"{module} has no {name!r}")
        found = getattr(found, part)
    return found

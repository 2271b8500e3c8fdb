"""Turns whatever names a player into one."""

import hashlib
import importlib
import importlib.machinery
import os
import re
import sys
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

import cloudpickle

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

from .players import Agent, BuiltIn, BuiltInPolicy, Planner, Policy, TextPlayer, is_planner
from .registry import NAMES, built_in, from_file
from .storage.runs import find_model
from .storage.weights import is_sb3_zip

Player: TypeAlias = Agent | Planner | Policy | TextPlayer

_OBJECT = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")
_player_folders: set[str] = set()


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
            from .sb3.player import load_zip_player

            return load_zip_player(path)
        return from_file(name, path)
    if found := _OBJECT.fullmatch(name):
        return _checked(_import_object(name, found["name"]))
    raise SolitaireError(
        f"no agent {name[:200]!r}: it is not a file, a run's folder, module:object or a built-in "
        f"({', '.join(NAMES)})"
    )


def as_player(given: Any) -> Player:
    """A player, from anything that `evaluate` takes."""
    return load_agent(given) if isinstance(given, str | os.PathLike) else _checked(given)


def identity(source: str) -> str:
    """What a loaded source stands for: a built-in's name, or a hash of its weights or module."""
    if agent := built_in(source.strip().lower()):
        return agent.name
    if path := find_model(source):
        return hashlib.blake2b(path.read_bytes()).hexdigest()
    file = module_file(source)
    return f"{source} {hashlib.blake2b(file.read_bytes()).hexdigest()}" if file else source


def module_file(source: str) -> Path | None:
    """The file of a `module:object` that has been loaded."""
    module = source.rpartition(":")[0]
    if not module.endswith(".py"):
        module = getattr(sys.modules.get(module), "__file__", None) or ""
    return Path(os.path.abspath(module)) if os.path.isfile(module) else None


def prefer_folder_of(source: str) -> None:
    """Have imports find the modules beside a `module:object`, and not another player's.

    Python knows a module by its name alone, and v1/ and v2/ may each have an agent.py and a net.py.
    """
    if not (found := _OBJECT.fullmatch(source)):
        return
    # A console script, unlike `python`, does not look in the current folder.
    is_file = found["module"].endswith(".py")
    folder = os.path.dirname(os.path.abspath(found["module"])) if is_file else os.getcwd()
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    _player_folders.add(folder)
    importlib.invalidate_caches()
    for name, module in list(sys.modules.items()):
        file, top = str(getattr(module, "__dict__", {}).get("__file__")), name.partition(".")[0]
        places = (os.path.join(other, top) for other in _player_folders - {folder})
        is_others = any(file.startswith((f"{place}.", place + os.sep)) for place in places)
        if is_others and importlib.machinery.PathFinder.find_spec(top, [folder]):
            cloudpickle.register_pickle_by_value(module)  # a worker could not tell them by name
            del sys.modules[name]


def _checked(player: Any) -> Player:
    if isinstance(player, type):
        try:
            player = player()
        except Exception as error:
            raise SolitaireError(f"could not make a {player.__name__}: {error}") from error
    if hasattr(player, "predict") and hasattr(player, "observation_space"):
        from .sb3.player import model_player

        return model_player(player)
    is_agent = callable(getattr(player, "start", None))
    if not (callable(player) or is_agent or is_planner(player) or isinstance(player, TextPlayer)):
        raise SolitaireError(
            f"{brief(player)} is no player: give a policy (observations, masks) -> actions, an "
            "agent with start(rules, rng), a planner with plan(games, ids), or a TextPlayer"
        )
    return player


def _import_object(source: str, name: str) -> Any:
    prefer_folder_of(source)
    given = source.rpartition(":")[0]
    module = Path(given).stem if given.endswith(".py") else given
    if module != given and not os.path.isfile(given):
        raise SolitaireError(f"could not import {module}: there is no file {given}")
    try:
        found: Any = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise SolitaireError(
            f"could not import {module}: {type(error).__name__}: {error}"
        ) from error
    if module != given and not os.path.samefile(getattr(found, "__file__", None) or ".", given):
        raise SolitaireError(f"another module is already named {module}: rename {given}")
    for part in name.split("."):
        if not hasattr(found, part):
            raise SolitaireError(f"{module} has no {name!r}")
        found = getattr(found, part)
    return found

"""Turns whatever names a player into one."""

import importlib
import importlib.machinery
import os
import re
import sys
import zipfile
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

import cloudpickle

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

from .players import BuiltIn, BuiltInPolicy, Player
from .players.adapters import adapt
from .players.records import RecordsPlayer
from .registry import NAMES, Networks, built_in, from_file
from .storage.runs import find_model
from .storage.weights import is_sb3_zip

Source: TypeAlias = str | os.PathLike[str]

_OBJECT = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")
_player_folders: set[str] = set()


@overload
def load_agent(source: Literal["greedy", "mlp", "ppo", "graph"]) -> BuiltInPolicy: ...
@overload
def load_agent(source: Literal["random", "search", "solver"]) -> BuiltIn: ...
@overload
def load_agent(source: Source, *, network: Networks = None) -> Any: ...
def load_agent(source: Source, *, network: Networks = None) -> Any:
    """A built-in by name, `module:object`, or the player of a run's folder, a model or records.

    The names are random, greedy, mlp, ppo, graph, search and solver, or a version such as `ppo-v0`.
    Weights of your own network need its class as `network`, or a list of classes that has it.
    A Stable-Baselines3 `.zip` and `module:object` run code as they load: use only ones you trust.
    """
    if not isinstance(source, str | os.PathLike):
        raise SolitaireError(f"load_agent takes a name or a path, not {brief(source)}")
    if isinstance(source, str) and (agent := built_in(source.strip().lower())):
        return agent
    name = os.fspath(source)
    if name and (path := find_model(name)):
        return _from_path(name, path, network or getattr(source, "network", None))
    if _OBJECT.fullmatch(name):
        found = _from_object(import_object(name))
        adapt(found)  # refuses what is no player
        return found
    raise SolitaireError(
        f"no agent {name[:200]!r}: it is not a file, a run's folder, module:object or a built-in "
        f"({', '.join(NAMES)})"
    )


def as_player(given: Any, *, observation: str = "flat", network: Networks = None) -> Player:
    """Anything that `evaluate` takes, behind the one interface of a player.

    `observation` is for a player that does not name its own kind.
    """
    is_source = isinstance(given, str | os.PathLike)
    found = load_agent(given, network=network) if is_source else _from_object(given)
    return adapt(found, observation)


def _from_path(name: str, path: Path, network: Networks) -> Player:
    if is_sb3_zip(path):
        from .sb3.player import load_zip_player

        if os.getcwd() not in sys.path:  # a zip names its policy's module, which may be here
            sys.path.append(os.getcwd())
        return load_zip_player(path)
    if path.suffix.lower() in (".npz", ".zip") or zipfile.is_zipfile(path):
        return from_file(name, path, network)
    return RecordsPlayer(name, path)


def _from_object(given: Any) -> Any:
    """An instance for a class, and a Player for a model or a network. Anything else is itself."""
    if isinstance(given, type):
        try:
            given = given()
        except Exception as error:
            raise SolitaireError(f"could not make a {given.__name__}: {error}") from error
    if hasattr(given, "predict") and hasattr(given, "observation_space"):
        from .sb3.player import model_player

        return model_player(given)
    torch = sys.modules.get("torch")
    plays_itself = any(callable(getattr(given, method, None)) for method in ("start", "plan"))
    if torch and isinstance(given, torch.nn.Module) and not plays_itself:
        from .modules.agent import module_agent

        return module_agent(given)
    return given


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


def import_object(source: str) -> Any:
    """What `FILE.py:object` or `module:object` names."""
    if not (parts := _OBJECT.fullmatch(source)):
        raise SolitaireError(f"expected FILE.py:NAME or module:NAME, not {brief(source)}")
    prefer_folder_of(source)
    given, name = parts["module"], parts["name"]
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

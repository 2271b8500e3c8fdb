"""Turns whatever names a player into one."""

import functools
import os
import sys
import zipfile
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

from solitaire_env import FormatError, SolitaireError
from solitaire_env.errors import failing_as
from solitaire_env.support.checks import brief, one_of
from solitaire_env.support.files import error_context

from .importing import OBJECT, import_object
from .players.adapters import adapt
from .players.base import BuiltIn, BuiltInPolicy, Player
from .players.card_graph import NumpyCardGraph
from .players.flat_networks import NumpyMlp, NumpyMoveScorer
from .players.network import NetworkPlayer
from .players.records import RecordsPlayer
from .players.untrained import Greedy, Random, Solver
from .search.agent import Search
from .storage.finding import check_unambiguous, find_model, shipped_files, shipped_name
from .storage.weights import Weights, is_sb3_zip, read_weights

Source: TypeAlias = str | os.PathLike[str]
#: The classes of users' own networks: none, one or several.
Networks: TypeAlias = type | list[type] | tuple[type, ...] | None

_UNTRAINED: dict[str, type[BuiltIn]] = {"random": Random, "greedy": Greedy, "solver": Solver}
#: Each trained agent, with the `--policy` that trains it. Its weights are in `weights/NAME-vN`.
POLICY_OF = {"mlp": "mlp", "ppo": "moves", "graph": "graph", "search": "search"}
_NUMPY_NETWORKS: dict[str, Any] = {
    "mlp": NumpyMlp,
    "moves": NumpyMoveScorer,
    "graph": NumpyCardGraph,
}

_read_shipped = functools.cache(read_weights)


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
    if isinstance(source, str) and (agent := built_in(source)):
        check_unambiguous(source)
        return agent
    name = os.fspath(source)
    if name and (path := find_model(name)):
        return _from_path(name, path, network or getattr(source, "network", None))
    if OBJECT.fullmatch(name):
        found = _from_object(import_object(name))
        adapt(found)  # refuses what is no player
        return found
    if trained := [agent for agent, policy in POLICY_OF.items() if policy == name.lower()]:
        raise SolitaireError(f"{name} is a --policy. The agent that it trained is {trained[0]}")
    raise SolitaireError(
        f"no agent {name[:200]!r}: it is not a file, a run's folder, module:object or a built-in "
        f"({', '.join([*_UNTRAINED, *POLICY_OF])})"
    )


def as_player(given: Any, *, observation: str = "flat", network: Networks = None) -> Player:
    """Anything that `evaluate` takes, behind the one interface of a player.

    `observation` is for a player that does not name its own kind.
    """
    is_source = isinstance(given, str | os.PathLike)
    found = load_agent(given, network=network) if is_source else _from_object(given)
    return adapt(found, observation)


def built_in(name: str) -> BuiltIn | None:
    """The agent with a bare or versioned name, if there is one."""
    if untrained := _UNTRAINED.get(name.strip().lower()):
        return untrained()
    if not (full_name := shipped_name(name)):
        return None
    files = [_read_shipped(path) for path in shipped_files(full_name)]
    if files[0].policy == "search":
        return Search(full_name, files[0])
    return NetworkPlayer(full_name, [_NUMPY_NETWORKS[each.policy](each) for each in files])


def from_weights(name: str, weights: Weights, network: Networks = None) -> Search | NetworkPlayer:
    """The player of a weights file. One of a user's own network needs its class as `network`."""
    if one_of("the model's policy", weights.policy, POLICY_OF.values(), FormatError) == "search":
        return Search(name, weights)
    if not weights.card.get("network"):
        return NetworkPlayer(name, [_NUMPY_NETWORKS[weights.policy](weights)])
    from .networks.files import network_from
    from .networks.playing import TorchNetwork

    return NetworkPlayer(name, [TorchNetwork(network_from(weights, network), weights)])


def _from_path(name: str, path: Path, network: Networks) -> Player:
    if is_sb3_zip(path):
        from .sb3.player import load_zip_player

        if os.getcwd() not in sys.path:  # a zip names its policy's module, which may be here
            sys.path.append(os.getcwd())
        return load_zip_player(path)
    if path.suffix.lower() in (".npz", ".zip") or zipfile.is_zipfile(path):
        weights = read_weights(path)
        with error_context(path):
            return from_weights(name, weights, network)
    return RecordsPlayer(name, path)


def _from_object(given: Any) -> Any:
    """An instance for a class, and a Player for a model or a network. Anything else is itself."""
    if isinstance(given, type):
        with failing_as(SolitaireError, f"could not make a {given.__name__}"):
            given = given()
    if hasattr(given, "predict") and hasattr(given, "observation_space"):
        from .sb3.player import model_player

        return model_player(given)
    torch = sys.modules.get("torch")
    plays_itself = any(callable(getattr(given, method, None)) for method in ("start", "plan"))
    if torch and isinstance(given, torch.nn.Module) and not plays_itself:
        from .networks.playing import TorchNetwork

        network = TorchNetwork(given)
        return NetworkPlayer(type(network.module).__name__, [network])
    return given

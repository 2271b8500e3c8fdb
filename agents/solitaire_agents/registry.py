"""The one table of agents, and the ways from a name or a weights file to one of them."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env import FormatError, Game, Move, Rules, RulesError, SolitaireError
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, one_of
from solitaire_env.support.files import error_context

from .common.recipe import Recipe
from .common.trained import PolicyAndValue, Trained
from .graph.agent import GraphAgent, GraphRecipe
from .mlp.agent import Mlp, MlpRecipe
from .moves.agent import MoveScorer, MoveScoringRecipe
from .players import Act, BuiltIn, BuiltInPolicy, Value
from .search.agent import Search, SearchRecipe
from .simple import Greedy, Random, Solver
from .storage.runs import find_model
from .storage.weights import SHIPPED, Weights, read_weights

#: The classes of users' own networks: none, one or several.
Networks: TypeAlias = type | Sequence[type] | None


class Trainable(NamedTuple):
    """An agent that is trained. Its released weights are the folders `weights/NAME-vN`."""

    #: The `--policy` that trains it, which its weights files name.
    policy: str
    recipe: type[Recipe]
    player: type[Trained]


AGENTS: dict[str, type[BuiltIn] | Trainable] = {
    "random": Random,
    "greedy": Greedy,
    "mlp": Trainable("mlp", MlpRecipe, Mlp),
    "ppo": Trainable("moves", MoveScoringRecipe, MoveScorer),
    "graph": Trainable("graph", GraphRecipe, GraphAgent),
    "search": Trainable("search", SearchRecipe, Search),
    "solver": Solver,
}
NAMES = tuple(AGENTS)


def policies() -> dict[str, Trainable]:
    """The trained agents, by their `--policy`."""
    return {row.policy: row for row in AGENTS.values() if isinstance(row, Trainable)}


def recipe_for(policy: str, rules: Rules) -> Any:
    """The default hyperparameters of a `--policy` in a game."""
    return policies()[one_of("policy", policy, policies())].recipe.for_rules(rules)


def player_for(weights: Weights) -> type[Trained]:
    """The class that plays some weights, chosen by the policy and the versions on their card."""
    row = policies()[one_of("the model's policy", weights.policy, policies(), FormatError)]
    encoding, features = weights.card.get("encoding_version"), weights.card.get("features_version")
    if row.player.versions == (encoding, features):
        return row.player
    raise FormatError(
        f"the model has encoding_version {brief(encoding)} and features_version {brief(features)}, "
        "which this release does not know: upgrade solitaire-env"
    )


def from_weights(name: str, weights: Weights, network: Networks = None) -> Any:
    """The agent of some weights. Those of a user's network need its class among `network`."""
    player = player_for(weights)
    if not (stored := weights.card.get("network")):
        return player(name, weights)
    classes = classes_for(stored, network)
    from .modules.agent import StoredModuleAgent

    return StoredModuleAgent(name, weights, classes)


def classes_for(stored: Mapping[str, Any], network: Networks) -> list[type]:
    """Those of the user's classes that have the name of a stored network."""
    given: Any = network if isinstance(network, list | tuple) else [network] * (network is not None)
    for each in given:
        if not isinstance(each, type):
            raise SolitaireError(f"network must be a class, not {brief(each)}")
    name = stored["class"]
    if classes := [each for each in given if each.__name__ == name]:
        return classes
    others = " or ".join(each.__name__ for each in given)
    raise SolitaireError(
        f"its network is a {name}{f', not a {others}' * bool(given)}, and weights hold no code: "
        f"add --network {stored.get('file') or 'FILE.py'}:{name}, or network={name} in Python"
    )


def from_file(name: str, path: Path, network: Networks = None) -> Any:
    weights = read_weights(path)
    with error_context(path):
        return from_weights(name, weights, network)


def versioned(name: str) -> str | None:
    """The full name of shipped weights: `ppo-v0` for itself, and for `ppo` while it is newest."""
    found = re.fullmatch(r"([a-z]+)(?:-v([0-9]{1,4}))?", name)
    if found is None:
        return None
    newest = len(list(SHIPPED.glob(f"{found[1]}-v*"))) - 1
    version = newest if found[2] is None else int(found[2])
    return f"{found[1]}-v{version}" if 0 <= version <= newest else None


def built_in(name: str) -> BuiltIn | None:
    """The agent with a bare or versioned name, if there is one."""
    if isinstance(untrained := AGENTS.get(name), type):
        return untrained()
    if (full := versioned(name)) is None:
        return None
    is_policy = issubclass(_row(full).player, BuiltInPolicy)
    return _ShippedPolicy(full) if is_policy else _Shipped(full)


def find_weights(source: str | os.PathLike[str], rules: Rules | None) -> Path:
    """The file of a shipped name, a run's folder or a model."""
    name = os.fspath(source)
    if isinstance(source, str) and (shipped := versioned(name.strip().lower())):
        if rules is None:
            raise SolitaireError(f"{name} has weights for each game: say which game to load")
        return weights_path(shipped, rules)
    if (path := find_model(name)) is None:
        raise SolitaireError(
            f"no model {name!r}: it is not a file, a run's folder or a shipped name"
        )
    return path


def weights_path(name: str, rules: Rules) -> Path:
    """The file of a versioned name for these rules: one deck's for one deck, if both can play."""
    paths = sorted((SHIPPED / name).glob("*.npz"))
    for path in sorted(paths, key=lambda p: (Rules.named(p.stem).decks > 1) != (rules.decks > 1)):
        try:
            _shipped_file(name, path).check(rules)
        except RulesError:
            continue
        return path
    raise RulesError(
        f"{name} has weights for {' and '.join(path.stem for path in paths)}, and cannot play "
        f"{rules}: `solitaire train --policy {_row(name).policy}` makes some"
    )


def _row(name: str) -> Any:
    return AGENTS[name.partition("-")[0]]


_shipped_file = functools.cache(from_file)


@functools.lru_cache(maxsize=64)
def _for_game(name: str, rules: Rules) -> Any:
    untrained = _row(name).player.without_weights(name, rules)
    return untrained or _shipped_file(name, weights_path(name, rules))


def for_game(agent: Any, rules: Rules) -> Any:
    """For a shipped agent, the one with the weights for these rules. Any other is itself."""
    return _for_game(agent.name, rules) if isinstance(agent, _Shipped) else agent


def trained_agent(source: str | os.PathLike[str], rules: Rules | None) -> Trained:
    """The agent of a shipped name, a run's folder or a weights file, checked for the rules."""
    name = os.fspath(source)
    if rules and isinstance(source, str) and (shipped := versioned(name.strip().lower())):
        return _for_game(shipped, rules)
    agent = from_file(name, find_weights(source, rules))
    if rules:
        agent.check(rules)
    return agent


class _Shipped(BuiltIn):
    """Stands for the weights of each game, which it reads on first use."""

    def __init__(self, name: str) -> None:
        self.name, self.observation = name, _row(name).player.observation

    def check(self, rules: Rules) -> None:
        _for_game(self.name, rules)

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        return _for_game(self.name, as_rules(rules)).start(rules, rng)

    def hint(self, game: Game) -> Move:
        """The move it would play next, avoiding positions that the game has been in."""
        return _for_game(self.name, game.rules).hint(game)

    def value(self, rules: RulesLike) -> Value:
        """A callable `(observations, masks) -> values` over a batch. Higher is better."""
        return _for_game(self.name, as_rules(rules)).value(rules)


class _ShippedPolicy(_Shipped, BuiltInPolicy):
    def policy_and_value(self, rules: RulesLike) -> PolicyAndValue:
        """A callable `(observations, masks) -> (probabilities, values)`, in one pass."""
        return _for_game(self.name, as_rules(rules)).policy_and_value(rules)

    def _logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        return _for_game(self.name, rules)._logits(rules, observations, masks)

    def _choose(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.int64]:
        return _for_game(self.name, rules)._choose(rules, observations, masks)

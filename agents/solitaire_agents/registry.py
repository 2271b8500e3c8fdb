"""The one list of the built-in agents, and the ways from a name or a file to one of them."""

import functools
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import FormatError, Rules, RulesError, SolitaireError
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, one_of
from solitaire_env.support.files import error_context

from .baselines.greedy import Greedy
from .baselines.random import Random
from .baselines.solver import Solver
from .common.trained import Trained
from .graph.agent import Graph
from .mlp.agent import Mlp
from .players import Act, BuiltIn, BuiltInPolicy, Value
from .ppo.agent import MoveScorer
from .search.agent import Search
from .storage.runs import find_model
from .storage.weights import SHIPPED, Weights, read_weights


class Family(NamedTuple):
    """A trained agent. Its released weights are the folders `weights/NAME-vN`."""

    #: The `--policy` that trains it, which its weights files name.
    policy: str
    #: A class for each pair of `versions` that was ever stored, oldest first.
    classes: tuple[type[Trained], ...]


AGENTS: dict[str, type[BuiltIn] | Family] = {
    "random": Random,
    "greedy": Greedy,
    "mlp": Family("mlp", (Mlp,)),
    "ppo": Family("moves", (MoveScorer,)),
    "graph": Family("graph", (Graph,)),
    "search": Family("search", (Search,)),
    "solver": Solver,
}
NAMES = tuple(AGENTS)


def classes_for(policy: object) -> tuple[type[Trained], ...]:
    """The classes that play the weights of a `--policy`. Training writes for the last."""
    families = {row.policy: row.classes for row in AGENTS.values() if isinstance(row, Family)}
    return families[one_of("the model's policy", policy, families, FormatError)]


def from_weights(name: str, weights: Weights) -> Trained:
    """The agent that plays some weights, chosen by the policy and the versions on their card."""
    encoding, features = weights.card.get("encoding_version"), weights.card.get("features_version")
    for player in classes_for(weights.card.get("policy")):
        if player.versions == (encoding, features):
            return player(name, weights)
    raise FormatError(
        f"the model has encoding_version {brief(encoding)} and features_version {brief(features)}, "
        "which this release does not know: upgrade solitaire-env"
    )


def from_file(name: str, path: Path) -> Trained:
    weights = read_weights(path)
    with error_context(path):
        return from_weights(name, weights)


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
    is_policy = issubclass(_family(full).classes[-1], BuiltInPolicy)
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
            _shipped_file(name, path)._check(rules)
        except RulesError:
            continue
        return path
    raise RulesError(
        f"{name} has weights for {' and '.join(path.stem for path in paths)}, and cannot play "
        f"{rules}: `solitaire train --policy {_family(name).policy}` makes some"
    )


def _family(name: str) -> Any:
    return AGENTS[name.partition("-")[0]]


_shipped_file = functools.cache(from_file)


@functools.lru_cache(maxsize=64)
def _for_game(name: str, rules: Rules) -> Any:
    untrained = _family(name).classes[-1].without_weights(name, rules)
    return untrained or _shipped_file(name, weights_path(name, rules))


class _Shipped(BuiltIn):
    """Stands for the weights of each game, which it reads on first use."""

    def __init__(self, name: str) -> None:
        self.name, self.observation = name, _family(name).classes[-1].observation

    def _check(self, rules: Rules) -> None:
        _for_game(self.name, rules)

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        return _for_game(self.name, as_rules(rules)).start(rules, rng)

    def value(self, rules: RulesLike) -> Value:
        """A callable `(observations, masks) -> values` over a batch. Higher is better."""
        return _for_game(self.name, as_rules(rules)).value(rules)


class _ShippedPolicy(_Shipped, BuiltInPolicy):
    def _logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        return _for_game(self.name, rules)._logits(rules, observations, masks)

    def _choose(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.int64]:
        return _for_game(self.name, rules)._choose(rules, observations, masks)

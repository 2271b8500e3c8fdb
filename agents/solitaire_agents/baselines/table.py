"""The built-in agents by name, each trained one with its weights for every game."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules, RulesError
from solitaire_env.rules import PRESETS, RulesLike, as_rules
from solitaire_env.support.files import blaming

from ..players import Act, BuiltIn, BuiltInPolicy
from ..storage.weights import SHIPPED, Weights, read_weights
from .greedy import Greedy, Random
from .search import Search, Solver
from .trained import Mlp, MoveScorer, check_game

_UNTRAINED: dict[str, type[BuiltIn]] = {"random": Random, "greedy": Greedy, "solver": Solver}
_PLAYERS: dict[str, Callable[[str, Weights], BuiltIn]] = {
    "moves": MoveScorer,
    "mlp": Mlp,
    "search": Search,
}
# The `--policy` that trains each, and how many versions have been released.
TRAINED = {"mlp": ("mlp", 1), "ppo": ("moves", 1), "search": ("search", 1)}
NAMES = ("random", "greedy", *TRAINED, "solver")


def from_weights(name: str, weights: Weights) -> BuiltIn:
    return _PLAYERS[weights.policy](name, weights)


def from_file(name: str, path: Path) -> BuiltIn:
    weights = read_weights(path)
    with blaming(path):
        return from_weights(name, weights)


def versioned(name: str) -> str | None:
    """The full name of shipped weights: `ppo-v0` for itself, and for `ppo` while it is newest."""
    found = re.fullmatch(r"([a-z]+)(?:-v([0-9]{1,4}))?", name)
    if found is None or found[1] not in TRAINED:
        return None
    newest = TRAINED[found[1]][1] - 1
    version = newest if found[2] is None else int(found[2])
    return f"{found[1]}-v{version}" if version <= newest else None


def built_in(name: str) -> BuiltIn | None:
    if name in _UNTRAINED:
        return _UNTRAINED[name]()
    if (full := versioned(name)) is None:
        return None
    return _ShippedSearch(full) if full.startswith("search") else _ShippedPolicy(full)


def weights_path(name: str, rules: Rules) -> Path:
    """The file of a versioned name that can play these rules."""
    paths = {path.stem: path for path in sorted((SHIPPED / name).glob("*.npz"))}
    for game, path in paths.items():
        try:
            check_game(name, PRESETS[game], rules)
        except RulesError:
            continue
        return path
    policy = TRAINED[name.partition("-")[0]][0]
    raise RulesError(
        f"{name} has weights for {' and '.join(paths)}, and cannot play {rules}: "
        f"`solitaire train --policy {policy}` makes some"
    )


@functools.lru_cache(maxsize=64)
def _for_game(name: str, rules: Rules) -> Any:
    if name.startswith("search") and not rules.stock_size:
        return Search(name)
    return from_file(name, weights_path(name, rules))


class _ShippedSearch(BuiltIn):
    def __init__(self, name: str) -> None:
        self.name = name

    def _check(self, rules: Rules) -> None:
        _for_game(self.name, rules)

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        return _for_game(self.name, as_rules(rules)).start(rules, rng)


class _ShippedPolicy(BuiltInPolicy):
    def __init__(self, name: str) -> None:
        self.name = name

    def _check(self, rules: Rules) -> None:
        _for_game(self.name, rules)

    def _logits(
        self, rules: Rules, observations: NDArray[Any], masks: NDArray[Any]
    ) -> NDArray[Any]:
        return _for_game(self.name, rules)._logits(rules, observations, masks)

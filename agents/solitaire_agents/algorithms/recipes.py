"""What each `--policy` stands for: a network, and the defaults that suit it.

The defaults were chosen on validation deals, and docs/training.md explains them.
"""

from typing import Any, NamedTuple

from torch import nn

from solitaire_env import Rules

from ..networks.afterstate_value import StoredValueNetwork
from ..networks.card_graph import CardGraphNet
from ..networks.mlp import Mlp
from ..networks.move_scorer import MoveScorer
from .base import Algorithm
from .ppo import PPO
from .td import TD


class Recipe(NamedTuple):
    network: type[nn.Module]
    #: The network's arguments. `--set` takes them as it takes hyperparameters.
    shape: dict[str, Any]
    algorithm: type[Algorithm]
    #: The hyperparameters that differ from the algorithm's own defaults.
    defaults: dict[str, Any]
    #: Those that differ again in a game with a stock, where games are longer and noisier.
    with_stock: dict[str, Any]

    def defaults_for(self, rules: Rules, algorithm: type[Algorithm]) -> dict[str, Any]:
        """Those that an algorithm has, in a game. A default that its own class declares stands."""
        chosen = self.defaults | (self.with_stock if rules.stock_size else {})
        known = algorithm.Hyperparameters.defaults()
        own = algorithm.Hyperparameters.defaults(beyond=self.algorithm.Hyperparameters)
        return {name: chosen[name] for name in chosen if name in known and name not in own}

    def shape_for(self, rules: Rules) -> dict[str, Any]:
        changed = self.with_stock if rules.stock_size else {}
        return {name: changed.get(name, value) for name, value in self.shape.items()}


def fitted_to_budget(defaults: dict[str, Any], steps: float) -> dict[str, Any]:
    """A short run of `graph` needs more updates, so it gets fewer games and a smaller batch."""
    if "batch" not in defaults or "envs" not in defaults:
        return defaults
    size = next((size for size in (256, 128) if steps >= _LEAST_BATCHES * size), 64)
    fitted = defaults | {"envs": size, "batch": size}
    if "learning_rate" in defaults:
        fitted["learning_rate"] *= (size / defaults["batch"]) ** 0.5
    return fitted


_LEAST_BATCHES = 640
_GRAPH = {
    "envs": 256,
    "learning_rate": 3.5e-3,
    "decay": 0.67,
    "optimizer": "soap",
    "max_grad_norm": 1.0,
    "move_cost": 5e-4,
    "rollout": 16,
    "batch": 256,
    "epochs": 1,
    "entropy": 0.01,
    "value_weight": 4.0,
    "play_out": 0.15,
    "sample_share": 0.5,
}
_GRAPH_WITH_STOCK = {
    "rounds": 3,
    "learning_rate": 2e-3,
    "move_cost": 4e-4,
    "reward_scale": 10.0,
    "entropy": 0.025,
    "value_weight": 1.0,
    "play_out": 1.0,
}
_FLAT_WITH_STOCK = {"reward_scale": 10.0, "move_cost": 5e-4}

RECIPES = {
    "graph": Recipe(CardGraphNet, {"width": 32, "rounds": 5}, PPO, _GRAPH, _GRAPH_WITH_STOCK),
    "moves": Recipe(
        MoveScorer,
        {"layers": (64, 32)},
        PPO,
        {"learning_rate": 2e-3},
        _FLAT_WITH_STOCK | {"learning_rate": 3e-3},
    ),
    "mlp": Recipe(Mlp, {"layers": (64, 64)}, PPO, {}, _FLAT_WITH_STOCK),
    "search": Recipe(StoredValueNetwork, {}, TD, {}, {}),
}

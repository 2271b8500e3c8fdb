"""The hyperparameters of each kind of training. They were chosen on validation deals."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeAlias

from solitaire_env import Rules, SolitaireError
from solitaire_env.support.checks import brief, finite_number, one_of, whole_number


@dataclasses.dataclass(frozen=True)
class PPORecipe:
    layers: tuple[int, int] = (64, 32)
    envs: int = 256
    rollout: int = 32
    batch: int = 1024
    epochs: int = 2
    learning_rate: float = 2e-3  # falls to 0 in a straight line
    gamma: float = 0.999
    gae_lambda: float = 0.9
    entropy: float = 0.003
    reward: str = "cards"
    reward_scale: float = 1.0
    move_cost: float = 2e-4
    coach: str = ""  # a search agent; see coaching.py


@dataclasses.dataclass(frozen=True)
class ValueRecipe:
    width: int = 120  # a turn's search ends after this many positions with no new best
    endgame_states: int = 4000
    games: int = 32  # between updates
    memory: int = 100_000  # turns
    batch: int = 512
    reuse: float = 2.0  # how often a turn is learnt from, on average
    learning_rate: float = 1e-3  # falls to 0 in a straight line
    td_lambda: float = 0.8
    rivals: float = 0.5  # the share of turns that get one
    rival_weight: float = 16.0
    averaging: float = 0.01  # the planner plays with weights averaged at this rate
    consolation: float = 0.3  # what a lost game is worth, times its share of cards home


Recipe: TypeAlias = PPORecipe | ValueRecipe

_SHARES = ("gamma", "gae_lambda", "td_lambda", "rivals", "averaging", "consolation")
_MOST = {"envs": 16_384, "rollout": 4096, "width": 100_000, "games": 4096}


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    values = dataclasses.asdict(recipe)
    for name, value in changes.items():
        default = values[one_of("each hyperparameter", name, values)]
        if name == "reward":
            values[name] = one_of(name, value, ("cards", "win"))
        elif name == "coach":
            values[name] = str(value)
        elif name == "layers":
            if not isinstance(value, list | tuple) or len(value) != 2:
                raise SolitaireError(f"layers must be two widths such as 64,32, not {brief(value)}")
            values[name] = tuple(whole_number("a layer's width", each, 1, 4096) for each in value)
        elif isinstance(default, int):
            values[name] = whole_number(
                name, value, 1 if name == "epochs" else 2, _MOST.get(name, 10**7)
            )
        else:
            values[name] = finite_number(name, value, positive=name in ("rivals", "reward_scale"))
            if value < 0 or (name in _SHARES and value > 1):
                span = "from 0 to 1" if name in _SHARES else "at least 0"
                raise SolitaireError(f"{name} must be {span}, not {value}")
    return type(recipe)(**values)


def recipe_for(policy: str, rules: Rules) -> Recipe:
    if policy == "search":
        return ValueRecipe()
    recipe = PPORecipe()
    if rules.stock_size:
        recipe = dataclasses.replace(recipe, learning_rate=3e-3, reward_scale=10.0, move_cost=5e-4)
    if policy == "mlp":
        recipe = dataclasses.replace(recipe, layers=(64, 64), learning_rate=1e-3)
    return recipe

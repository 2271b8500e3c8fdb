"""The ways to train: the one table of policies, and the hyperparameters of each.

The defaults were chosen on validation deals, and docs/training.md explains them. Nothing here needs
torch, so options are checked, and listed by `--help`, without it.
"""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

from gymnasium import spaces

from solitaire_env import Encoding, Rules, SolitaireError
from solitaire_env.support.checks import brief, finite_number, one_of, whole_number


@dataclasses.dataclass(frozen=True)
class Recipe(abc.ABC):
    """Hyperparameters. Each field is a name that `--set` takes."""

    learning_rate: float = 1e-3  # falls to 0 over the run

    @property
    @abc.abstractmethod
    def learner(self) -> str:
        """The class in `training/` that follows this recipe, as `module:name`."""

    @property
    def is_taught(self) -> bool:
        """Whether another agent's moves or judgement go into training."""
        return False

    def check(self, rules: Rules) -> None:  # noqa: B027
        """Refuse rules that this recipe cannot learn."""


@dataclasses.dataclass(frozen=True)
class PolicyRecipe(Recipe):
    """What the policies that MaskablePPO trains have in common."""

    observation: ClassVar[str] = "flat"
    envs: int = 256
    rollout: int = 32
    batch: int = 1024
    epochs: int = 2
    gamma: float = 0.999
    gae_lambda: float = 0.9
    entropy: float = 0.003
    reward: str = "cards"
    reward_scale: float = 1.0
    move_cost: float = 2e-4
    value_weight: float = 0.5
    decay: float = 1.0  # the last share of the run, over which the learning rate falls

    def rate_at(self, remaining: float) -> float:
        """The learning rate when this share of the run is left."""
        return self.learning_rate * min(remaining / self.decay, 1)

    def least_memory(self, rules: Rules) -> int:
        """Bytes that training is sure to need. SB3 copies its rollout buffer once."""
        encoding = Encoding(rules, self.observation)
        numbers = spaces.flatdim(encoding.observation_space) + encoding.numbering.size
        return 2 * self.envs * self.rollout * numbers * (4 if self.observation == "flat" else 1)


@dataclasses.dataclass(frozen=True)
class PPORecipe(PolicyRecipe):
    learner = "training.ppo:PPOLearner"
    layers: tuple[int, int] = (64, 32)
    coach: str = ""  # a search agent; see training/coaching.py

    @property
    def is_taught(self) -> bool:
        return bool(self.coach)

    def check(self, rules: Rules) -> None:
        if self.coach and not rules.stock_size:
            raise SolitaireError(f"{rules} has no stock, and a coach only helps with one")


@dataclasses.dataclass(frozen=True)
class GraphRecipe(PolicyRecipe):
    observation = "graph"
    width: int = 32
    rounds: int = 5
    teacher: str = ""  # a search agent; see training/teaching.py
    teacher_width: int = 300
    own_moves: float = 0.3  # the share of moves that the pupil plays
    regret: float = 0.0  # the weight of a second loss; see training/regrets.py
    dead_ends: float = 0.0  # the weight of a second loss; see training/dead_ends.py

    def least_memory(self, rules: Rules) -> int:
        # The weights with their gradients and SOAP's state, and what a batch keeps for its update.
        weights = 8 * (4 * self.rounds + 20) * self.width**2
        cards = min(self.batch, self.envs * self.rollout) * sum(rules.piles)
        return super().least_memory(rules) + 4 * (weights + 5 * cards * self.rounds * self.width)

    @property
    def learner(self) -> str:
        if self.teacher:
            return "graph.dagger:TaughtLearner"
        return "graph.dead_ends:WarnedLearner" if self.dead_ends else "training.ppo:PPOLearner"

    @property
    def is_taught(self) -> bool:
        return bool(self.teacher or self.dead_ends)

    def check(self, rules: Rules) -> None:
        if self.dead_ends and rules.stock_size:
            raise SolitaireError(f"{rules} has a stock, and dead_ends needs every card in view")
        if self.dead_ends and self.teacher:
            raise SolitaireError("set teacher or dead_ends, not both")
        if self.regret and not (self.teacher and rules.stock_size):
            raise SolitaireError("regret needs a teacher, and a game with a stock")


@dataclasses.dataclass(frozen=True)
class ValueRecipe(Recipe):
    learner = "search.trainer:ValueLearner"
    width: int = 120  # a turn's search ends after this many positions with no new best
    endgame_states: int = 4000
    games: int = 32  # between updates
    memory: int = 100_000  # turns
    batch: int = 512
    reuse: float = 2.0  # how often a turn is learnt from, on average
    td_lambda: float = 0.8
    rivals: float = 0.5  # the share of turns that get one
    rival_weight: float = 16.0
    averaging: float = 0.01  # the planner plays with weights averaged at this rate
    consolation: float = 0.3  # what a lost game is worth, times its share of cards home

    def check(self, rules: Rules) -> None:
        if not rules.stock_size:
            raise SolitaireError(f"{rules} hides no card, so search solves it without training")


class Method(NamedTuple):
    """What `--policy NAME` trains."""

    summary: str
    recipe: Recipe
    #: What changes in a game with a stock, whose games are longer and noisier.
    with_stock: Mapping[str, Any]


_LONG_GAMES = {"reward_scale": 10.0, "move_cost": 5e-4}
POLICIES = {
    "graph": Method(
        "learns from the cards alone",
        GraphRecipe(
            learning_rate=2.5e-3,
            envs=128,
            rollout=16,
            batch=128,
            epochs=1,
            entropy=0.01,
            value_weight=4.0,
            move_cost=5e-4,
            decay=0.67,
        ),
        {
            "rounds": 3,
            "envs": 256,
            "batch": 256,
            "learning_rate": 2e-3,
            "gamma": 0.995,
            "gae_lambda": 0.8,
            "entropy": 0.005,
            "value_weight": 1.0,
            "reward_scale": 10.0,
            "move_cost": 4e-4,
        },
    ),
    "moves": Method(
        "scores each move from hand-made counts",
        PPORecipe(learning_rate=2e-3),
        _LONG_GAMES | {"learning_rate": 3e-3},
    ),
    "mlp": Method("is Stable-Baselines3's stock MLP", PPORecipe(layers=(64, 64)), _LONG_GAMES),
    "search": Method("is the search agent's value network", ValueRecipe(), {}),
}

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)
_SHARES = (
    *("gamma", "gae_lambda", "decay", "own_moves"),
    *("td_lambda", "rivals", "averaging", "consolation"),
)
_ABOVE_ZERO = ("rivals", "reward_scale", "decay")
_LIMITS = {
    "envs": (2, 16_384),
    "rollout": (2, 4096),
    "width": (2, 100_000),
    "teacher_width": (2, 100_000),
    "games": (2, 4096),
    "epochs": (1, 10**7),
    "rounds": (1, 64),
}


def recipe_for(policy: str, rules: Rules) -> Recipe:
    """The default hyperparameters of a policy in a game."""
    method = POLICIES[one_of("policy", policy, POLICIES)]
    return changed(method.recipe, method.with_stock if rules.stock_size else {})


def changed(recipe: AnyRecipe, changes: Mapping[str, Any]) -> AnyRecipe:
    """A recipe with some hyperparameters changed, each checked."""
    values = dataclasses.asdict(recipe)
    for name, value in changes.items():
        values[name] = _checked(name, value, values[one_of("each hyperparameter", name, values)])
    return type(recipe)(**values)


def _checked(name: str, value: Any, default: Any) -> Any:
    if name == "reward":
        return one_of(name, value.lower() if isinstance(value, str) else value, ("cards", "win"))
    if isinstance(default, str):
        return str(value)
    if isinstance(default, tuple):
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise SolitaireError(f"{name} must be two widths such as 64,32, not {brief(value)}")
        return tuple(whole_number("a layer's width", each, 1, 4096) for each in value)
    if isinstance(default, int):
        return whole_number(name, value, *_LIMITS.get(name, (2, 10**7)))
    number = finite_number(name, value, positive=name in _ABOVE_ZERO)
    if number < 0 or (name in _SHARES and number > 1):
        span = "from 0 to 1" if name in _SHARES else "at least 0"
        raise SolitaireError(f"{name} must be {span}, not {value}")
    return number

"""What the training loop needs of a way to learn."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from solitaire_env import Rules

from ..storage.weights import Weights
from .arrays import arrays_of, load_arrays
from .distributed import Group
from .trained import Trained


@dataclasses.dataclass(frozen=True)
class Setup:
    """What a trainer is made from."""

    rules: Rules
    recipe: Any
    #: The agent that the recipe's `teacher_name` names, if any.
    teacher: Trained | None
    #: The deals to train on. None stands for all the training deals.
    deals: Sequence[int] | None
    #: Each process has its own.
    seed: int
    device: torch.device
    group: Group
    #: The `NetworkSpec` of the user's own network, if any.
    network: Any = None


@dataclasses.dataclass
class TrainStats:
    """What a stretch of training played, and its latest losses."""

    steps: int = 0
    games: int = 0
    wins: int = 0
    cards_home: int = 0
    losses: dict[str, float] = dataclasses.field(default_factory=dict)
    #: Whether many first games are still in play. Those that have ended are then mostly losses.
    only_quick_games: bool = False
    #: The games that were, or could have been, cut short. `wins` and `cards_home` leave them out.
    unscored: int = 0

    @property
    def scored(self) -> int:
        return self.games - self.unscored

    def add(self, other: "TrainStats") -> None:
        self.steps += other.steps
        self.games += other.games
        self.unscored += other.unscored
        self.wins += other.wins
        self.cards_home += other.cards_home
        self.losses |= other.losses
        self.only_quick_games |= other.only_quick_games


class Trainer(abc.ABC):
    """A way to learn. The loop adds budgets, checkpoints, resuming, validation and curves."""

    #: These two are all that a checkpoint holds.
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer

    @abc.abstractmethod
    def __init__(self, setup: Setup) -> None:
        """Make an untrained network, and its optimizer."""

    @abc.abstractmethod
    def learn(self) -> TrainStats:
        """Play and learn for about a second. The loop sets the optimizer's learning rate."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays of its weights file."""
        return arrays_of(self.network)

    def weights(self, card: dict[str, Any]) -> Weights:
        """Its weights file, with whatever else must go on the card."""
        return Weights(card, self.arrays())

    def start_from(self, weights: Weights) -> None:
        """The inverse of `weights`."""
        load_arrays(self.network, weights.arrays)

    def after_resuming(self, saved: Weights) -> None:  # noqa: B027
        """Take what else it needs from the file that its network has just been restored from."""

    def for_validation(self, agent: Trained) -> Trained:
        """The agent of its weights, as it plays the validation deals."""
        return agent

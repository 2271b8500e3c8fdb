"""What the training loop needs of a way to learn."""

import dataclasses
from typing import Any, Protocol

import torch
from numpy.typing import NDArray

from ..storage.weights import Weights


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

    def add(self, other: "TrainStats") -> None:
        self.steps += other.steps
        self.games += other.games
        self.wins += other.wins
        self.cards_home += other.cards_home
        self.losses |= other.losses


class Learner(Protocol):
    """A recipe names its learner, which is made as `Learner(settings, seed, device)`."""

    #: With the optimizer, all that a checkpoint must hold.
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer

    def start_from(self, weights: Weights) -> None:
        """Take the layers of a weights file of its own policy."""

    def score(self, weights: Weights, deals: range) -> tuple[float, float]:
        """The win rate and the mean cards home of some weights of its policy."""

    def learn(self, remaining: float) -> TrainStats:
        """Play and learn for about a second. `remaining` falls from 1 to 0 over the run."""

    def layers(self) -> dict[str, NDArray[Any]]:
        """The arrays of its weights file."""

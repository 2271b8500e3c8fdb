"""What the training loop needs of a way to learn."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from solitaire_env import Rules, SolitaireError

from ..storage.weights import Weights
from .trained import Trained


@dataclasses.dataclass(frozen=True)
class Setup:
    """What a trainer is made from."""

    rules: Rules
    recipe: Any
    #: The class that will play its weights.
    player: Any
    #: The agent that the recipe's `teacher_name` names, if any.
    teacher: Trained | None
    #: The deals to train on. None stands for all the training deals.
    deals: Sequence[int] | None
    seed: int
    device: torch.device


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

    def start_from(self, weights: Weights) -> None:
        """The inverse of `arrays`."""
        load_arrays(self.network, weights.arrays)

    def for_validation(self, agent: Trained) -> Trained:
        """The agent of its weights, as it plays the validation deals."""
        return agent


def arrays_of(network: torch.nn.Module) -> dict[str, NDArray[Any]]:
    """A copy of a network's weights."""
    return {
        name: value.float().cpu().numpy().copy() for name, value in network.state_dict().items()
    }


def load_arrays(network: torch.nn.Module, arrays: dict[str, NDArray[Any]]) -> None:
    """Set a network's weights, refusing arrays that are for another shape of network."""
    wanted = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    stored = {name: array.shape for name, array in arrays.items()}
    for name in wanted | stored:
        if wanted.get(name) != stored.get(name):
            raise SolitaireError(
                f"the stored network has another shape than these settings give: its layer "
                f"{name!r} is {stored.get(name, 'absent')}, not {wanted.get(name, 'absent')}"
            )
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

"""All that a run needs to go on, as one weights file, so that a kill cannot leave it half saved."""

import dataclasses
from pathlib import Path
from typing import Any

import torch

from solitaire_env import FormatError
from solitaire_env.support.files import blaming

from ..sb3.models import load_layers
from ..storage.weights import Weights, read_weights
from .learner import Learner


@dataclasses.dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    games: int = 0
    #: The rows of progress.csv.
    rows: list[dict[str, float]] = dataclasses.field(default_factory=list)


def save_checkpoint(path: Path, card: dict[str, Any], learner: Learner, progress: Progress) -> None:
    tensors = {f"network/{name}": value for name, value in learner.network.state_dict().items()}
    for index, moments in learner.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    Weights(card | {"progress": dataclasses.asdict(progress)}, arrays).write(path)


def load_checkpoint(path: Path, learner: Learner) -> Progress:
    stored = read_weights(path)
    with blaming(path):
        load_layers(learner.network, stored, "network/")
        optimizer = learner.optimizer.state_dict()
        try:
            for name, array in stored.arrays.items():
                if name.startswith("optimizer/"):
                    _, index, moment = name.split("/")
                    optimizer["state"].setdefault(int(index), {})[moment] = torch.tensor(array)
            learner.optimizer.load_state_dict(optimizer)
            return Progress(**stored.card["progress"])
        except (KeyError, TypeError, ValueError) as error:
            raise FormatError(f"the checkpoint is damaged ({error!r})") from None

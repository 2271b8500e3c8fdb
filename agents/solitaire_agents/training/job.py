"""What every process of a run does: make the same trainer, and learn when the first one says."""

import dataclasses

import numpy as np
import torch

from ..common.distributed import Group
from ..common.trained import Trained
from ..common.trainer import Setup, Trainer, TrainStats
from ..storage.weights import Weights
from .checkpoint import restore
from .hardware import tuned_torch, usable_device
from .settings import RunSettings


@dataclasses.dataclass(frozen=True)
class Job:
    """All that a process needs, so that only the first one reads or writes a file."""

    settings: RunSettings
    device: str
    threads: int
    teacher: Trained | None
    #: The weights that a new run begins from, or the save that a resumed one goes on from.
    start: Weights | None
    saved: Weights | None

    def new_trainer(self, group: Group) -> Trainer:
        settings = self.settings
        # Neither another process nor a resumed run may play the same deals.
        entropy = [settings.seed, self.saved.card.get("steps", 0) if self.saved else 0, group.rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.manual_seed(seed)
        setup = Setup(
            settings.rules,
            settings.recipe,
            self.teacher,
            settings.deals,
            seed,
            usable_device(self.device, group),
            group,
            settings.network,
        )
        trainer = settings.recipe.trainer()(setup)
        if self.saved:
            restore(trainer, self.saved)
        elif self.start:
            trainer.start_from(self.start)
        group.copy_from_first(trainer.network.state_dict().values())
        return trainer


def learn_at(trainer: Trainer, learning_rate: float) -> TrainStats:
    for group in trainer.optimizer.param_groups:
        group["lr"] = learning_rate
    return trainer.learn()


def follow(group: Group) -> None:
    """The whole life of a process other than the first.

    Only the first reads the clock, validates and saves. It sends the job, then a learning rate for
    each rollout, and None when the budget is spent.
    """
    job = group.receive()
    with tuned_torch(job.threads):
        trainer = job.new_trainer(group)
        while (learning_rate := group.receive()) is not None:
            learn_at(trainer, learning_rate)

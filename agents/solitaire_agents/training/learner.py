"""What every process of a run does: make the same algorithm, and learn when the first one says."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import nn

from ..algorithms.base import attributes_of
from ..algorithms.env import Counts, TrainingEnv
from ..algorithms.workers import Workers
from ..evaluation.evaluate import evaluate
from ..loading import from_weights
from ..networks.building import arrays_of, load_arrays
from ..networks.calling import observation_of
from ..networks.files import scale_values
from ..search.agent import Search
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
    #: The weights that a new run begins from, or the save that a resumed one goes on from.
    weights: Weights | None
    steps_done: int


class Learner:
    def __init__(self, job: Job, workers: Workers) -> None:
        settings = job.settings
        self._settings, self._workers = settings, workers
        hyperparameters = settings.hyperparameters.for_workers(workers.size)
        # Neither another process nor a resumed run may play the same deals.
        entropy = [settings.seed, job.steps_done, workers.rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.manual_seed(seed)
        network = settings.spec.build(settings.rules)
        if job.weights:
            load_arrays(network, job.weights.arrays)
            scale_values(network, job.weights.card, hyperparameters.reward_scale)
        self._copy_from_first(network)
        network.to(usable_device(job.device, workers.rank))

        kind = observation_of(network)
        self._env = TrainingEnv(settings.rules, hyperparameters, kind, settings.deals, seed)
        self.algorithm = settings.algorithm(network, self._env, hyperparameters)
        self.algorithm.workers = workers
        if job.weights and job.weights.state:
            restore(self.algorithm, job.weights.state)

    def learn(self, share_done: float) -> tuple[Counts, dict[str, float], bool]:
        """What it played, what the algorithm logged, and whether its win rate is biased."""
        algorithm, self._env.counts = self.algorithm, Counts()
        algorithm.progress = share_done
        factor = min((1 - share_done) / algorithm.hyperparameters.decay, 1)
        for optimizer in attributes_of(algorithm, torch.optim.Optimizer).values():
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor
        losses = {name: float(value) for name, value in (algorithm.learn() or {}).items()}
        losses["learning_rate"] = algorithm.optimizer.param_groups[0]["lr"]
        self._copy_from_first(algorithm.network)  # for its buffers, such as BatchNorm's statistics
        return self._env.counts, losses, self._env.win_rate_is_biased

    def score(self, weights: Weights) -> list[tuple[bool, int]]:
        """Whether some weights win, and their cards home, in this process's validation deals."""
        settings, workers = self._settings, self._workers
        player = from_weights("validation", weights, settings.network)
        if isinstance(player, Search):  # its own wide search would take longer than learning
            player.width = settings.hyperparameters.width
            player.endgame_states = settings.hyperparameters.endgame_states
        deals = settings.validation_deals[workers.rank :: workers.size]
        rows = evaluate(settings.rules, player, deals).rows if deals else []
        return [(row["won"], row["cards_home"]) for row in rows]

    def on_all(self, method: str, *arguments: Any) -> list[Any]:
        """From the first process, call a method in every one, and gather what each returns."""
        self._workers.broadcast((method, arguments))
        return self._workers.all_gather(getattr(self, method)(*arguments))

    def _copy_from_first(self, module: nn.Module) -> None:
        if self._workers.rank:
            load_arrays(module, self._workers.broadcast())
        elif self._workers.size > 1:
            self._workers.broadcast(arrays_of(module))


def follow(workers: Workers) -> None:
    """The whole life of a process other than the first, which alone reads the clock and saves."""
    job = workers.broadcast()
    with tuned_torch(job.threads):
        learner = Learner(job, workers)
        while order := workers.broadcast():
            method, arguments = order
            workers.all_gather(getattr(learner, method)(*arguments))

"""What every process of a run does: make the same algorithm, and learn when the first one says."""

import dataclasses
import pickle
import random
import time
from typing import Any

import numpy as np
import torch
from torch import nn

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

from ..algorithms.base import attributes_of
from ..algorithms.env import Counts, TrainingEnv
from ..algorithms.workers import BudgetSpent, Workers
from ..evaluation.evaluate import evaluate
from ..loading import from_weights
from ..networks.building import arrays_of, load_arrays
from ..networks.calling import observation_of
from ..networks.files import network_from, scale_values
from ..networks.playing import TorchNetwork
from ..networks.probes import new_probe, reproduces_outputs
from ..players.network import NetworkPlayer
from ..search.agent import Search
from ..storage.weights import Weights
from .checkpoint import restore, state_of
from .hardware import tuned_torch, usable_device
from .settings import RunSettings
from .trials import MOST_BYTES, check_all_trained, check_new_algorithm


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
        for seed_generator in (torch.manual_seed, np.random.seed, random.seed):
            seed_generator(seed)
        self._device = usable_device(job.device, workers.rank)
        network: Any = self._network(job).to(self._device)
        if settings.algorithm_class.q_values:
            network.q_values = True

        kind, first_weights = observation_of(network), arrays_of(network)
        self._env = TrainingEnv(settings.rules, hyperparameters, kind, settings.deals, seed)
        self.algorithm = algorithm = settings.algorithm_class(network, self._env, hyperparameters)
        check_new_algorithm(algorithm)
        if job.weights:  # the algorithm may have initialised the layers in its own way
            load_arrays(network, first_weights)
        self._copy_from_first(network)
        algorithm.workers = workers
        # In a new run too, since each process has made the algorithm's modules from its own seed.
        restore(
            algorithm, workers.broadcast((job.weights and job.weights.state) or state_of(algorithm))
        )

    def _network(self, job: Job) -> nn.Module:
        """A network on the CPU that computes what the first process's does."""
        settings = job.settings
        network = settings.spec.build(settings.rules, MOST_BYTES)
        if job.weights:
            load_arrays(network, job.weights.arrays)
            scale_values(network, job.weights.card, settings.hyperparameters.reward_scale)
        self._copy_from_first(network)
        if settings.network and self._workers.size > 1:
            probe = self._workers.broadcast(new_probe(network, settings.rules))
            if not reproduces_outputs(network, probe):
                raise SolitaireError(
                    f"its {settings.network.__name__} computes something else than the first "
                    "process's. The class must not depend on the order of a set, or on a file "
                    "that has changed"
                )
        return network

    def learn(self, share_done: float, steps_left: int) -> tuple[Counts, dict[str, float], bool]:
        """What it played, what the algorithm logged, and whether its win rate is biased."""
        algorithm, env, workers = self.algorithm, self._env, self._workers
        algorithm.progress = share_done
        if minutes := self._settings.minutes:  # ends a call that would go on for as long as it may
            env.deadline = time.monotonic() + 60 * (minutes + 1)
        env.steps_left = -(-steps_left // (env.num_envs * workers.size))
        if decay := algorithm.hyperparameters.decay:
            factor = min((1 - share_done) / decay, 1)
            for optimizer in attributes_of(algorithm, torch.optim.Optimizer).values():
                for group in optimizer.param_groups:
                    group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor
        losses = self._checked_learn()
        check_all_trained(algorithm)
        losses["learning_rate"] = float(algorithm.optimizer.param_groups[0]["lr"])
        self._copy_from_first(algorithm.network)  # for its buffers, such as BatchNorm's statistics
        counts, env.counts = env.counts, Counts()
        return counts, losses, env.win_rate_is_biased

    def _checked_learn(self) -> dict[str, float]:
        network, workers = self.algorithm.network, self._workers
        name = type(self.algorithm).__name__
        is_unshared = workers.size > 1 and not workers.has_shared_gradients
        before = {each: each.detach().clone() for each in network.parameters() if is_unshared}
        try:
            logged = self.algorithm.learn()
            workers.meet_at("end of learn")
        except BudgetSpent:
            logged = None
            workers.meet_at("end of budget")
        if not self._env.counts.steps:
            raise SolitaireError(f"{name}.learn took no steps: every call must step self.env")
        if not (workers.has_shared_gradients or all(map(torch.equal, before, before.values()))):
            raise SolitaireError(
                f"{name} changed its network without self.update, so its workers would each learn "
                "alone: take each gradient step by self.update(loss)"
            )
        try:
            with torch.no_grad():
                return {str(key): float(each) for key, each in dict(logged or {}).items()}
        except (TypeError, ValueError, RuntimeError):
            raise SolitaireError(
                f"{name}.learn must return a dict of numbers, or None, and not {brief(logged)}"
            ) from None

    def score(self, weights: Weights) -> list[tuple[bool, int]]:
        """Whether some weights win, and their cards home, in this process's validation deals."""
        settings, workers = self._settings, self._workers
        player = from_weights("validation", weights, settings.network)
        if isinstance(player, Search):  # its own wide search would take longer than learning
            player.width = settings.hyperparameters.width
            player.endgame_states = settings.hyperparameters.endgame_states
        elif settings.policy == "graph" and self._device.type != "cpu":
            network = network_from(weights, settings.network).to(self._device)
            player = NetworkPlayer("validation", [TorchNetwork(network, weights)])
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
    job = pickle.loads(workers.broadcast())
    with tuned_torch(job.threads):
        learner = Learner(job, workers)
        while order := workers.broadcast():
            method, arguments = order
            workers.all_gather(getattr(learner, method)(*arguments))

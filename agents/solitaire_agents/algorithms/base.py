"""The contract of an algorithm. The run supplies the budget, checkpoints, validation and curves."""

import abc
import contextlib
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_env import Rules, SolitaireError

from ..networks.calling import described, device_of, masked_outputs
from ..networks.soap import Soap
from . import hyperparameters
from .env import TrainingEnv
from .workers import Workers


class Algorithm(abc.ABC):
    """A way to improve a network. A subclass gives `learn`, and takes each step by `update`.

    A checkpoint holds every attribute that is a torch module, a parameter or an optimizer.
    """

    #: Declares the hyperparameters and their defaults. To add some, nest a subclass of this name.
    Hyperparameters: Any = hyperparameters.Hyperparameters
    #: Whether another agent or a search helps in training. The weights' card then says so.
    is_taught = False
    #: Whether the network learns Q-values. It is then played by its largest output.
    q_values = False
    #: The names of other attributes for a checkpoint to hold: numbers, arrays or tensors.
    saved: tuple[str, ...] = ()

    def __init__(self, network: nn.Module, env: TrainingEnv, hyperparameters: Any) -> None:
        #: The module that is validated and stored.
        self.network = network
        #: The games to play.
        self.env = env
        #: An instance of `Hyperparameters`, with the user's changes.
        self.hyperparameters = hyperparameters
        #: Where the network is.
        self.device = device_of(network)
        #: A generator that the run has seeded, differently in each process.
        self.rng = np.random.default_rng(torch.initial_seed())
        #: The share of the budget that was spent before this call of `learn`, from 0 to 1.
        self.progress = 0.0
        #: In `learn`, `workers.all_gather(value)` gives a list of every worker's value.
        self.workers = Workers()
        #: What `make_optimizer` gave. The run lowers the learning rate of every optimizer.
        self.optimizer = self.make_optimizer()

    @classmethod
    def configure(cls, rules: Rules, defaults: dict[str, Any], changes: dict[str, Any]) -> Any:
        """The run's hyperparameters. Override it to refuse those that do not go together."""
        return cls.Hyperparameters(defaults | changes)

    @abc.abstractmethod
    def learn(self) -> Mapping[str, Any] | None:
        """Play some steps of `env`, for about a second, and learn from them.

        It may return a dict of numbers to log, such as its losses.
        """

    def make_optimizer(self) -> torch.optim.Optimizer:
        """The optimizer of the network's parameters."""
        parameters, rate = self.network.parameters(), self.hyperparameters.learning_rate
        if self.hyperparameters.optimizer == "soap":
            return Soap(parameters, rate)
        return torch.optim.Adam(parameters, rate, eps=1e-5)

    def forward(
        self, observations: Any, masks: Any, network: nn.Module | None = None
    ) -> tuple[Tensor, Tensor]:
        """Masked logits and values, on `device`, from the env's arrays or from tensors.

        The network, by default `self.network`, is in train mode unless gradients are turned off.
        """
        network = self.network if network is None else network
        if network.training != torch.is_grad_enabled():
            network.train(torch.is_grad_enabled())
        is_half = self.hyperparameters.precision == "bfloat16"
        autocast = torch.autocast(self.device.type, torch.bfloat16) if is_half else None
        with autocast or contextlib.nullcontext():
            return masked_outputs(network, observations, masks)

    def update(self, loss: Tensor, optimizer: torch.optim.Optimizer | None = None) -> None:
        """Take a gradient step on a loss, which is one number. The workers share their gradients.

        Every worker must call it equally often. The optimizer is by default `self.optimizer`.
        """
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise SolitaireError(
                f"{type(self).__name__}'s loss is {described(loss)}. It must be a tensor of one "
                "number, such as a mean, that was computed with gradients turned on"
            )
        optimizer = optimizer or self.optimizer
        parameters = [p for _, p in sorted(parameters_of(self, optimizer).items())]
        parameters = [p for p in parameters if p.requires_grad]
        optimizer.zero_grad()
        loss.backward()
        self.workers.average_gradients(parameters)
        nn.utils.clip_grad_norm_(parameters, self.hyperparameters.max_grad_norm)
        optimizer.step()


def attributes_of(algorithm: Algorithm, kind: Any) -> dict[str, Any]:
    """Its attributes of a kind, and the items of those that are lists or dicts of that kind."""
    found = {name: value for name, value in vars(algorithm).items() if isinstance(value, kind)}
    for name, value in vars(algorithm).items():
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            for key, each in itertools.takewhile(lambda item: isinstance(item[1], kind), items):
                found[f"{name}[{key}]"] = each
    return found


def parameters_of(algorithm: Algorithm, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """An optimizer's parameters in its own order, by names that are the same in every process."""
    names = {id(value): name for name, value in attributes_of(algorithm, nn.Parameter).items()}
    for owner, module in attributes_of(algorithm, nn.Module).items():
        for name, parameter in module.named_parameters(owner):
            names.setdefault(id(parameter), name)
    parameters = [each for group in optimizer.param_groups for each in group["params"]]
    if any(id(each) not in names for each in parameters):
        raise SolitaireError(
            f"an optimizer of {type(algorithm).__name__} trains a tensor that could not be saved: "
            "keep it in an attribute, as a torch module or an nn.Parameter"
        )
    return {names[id(each)]: each for each in parameters}

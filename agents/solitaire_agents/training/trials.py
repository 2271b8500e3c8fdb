"""Refuses a user's class as the run begins, if the run could only end badly."""

import inspect
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler

from solitaire_env import Rules, SolitaireError
from solitaire_env.support.checks import brief

from ..algorithms.base import Algorithm, attributes_of
from ..algorithms.hyperparameters import Hyperparameters
from ..networks.building import NetworkSpec, arrays_of
from ..networks.probes import check_gradients, check_network, new_probe, reproduces_outputs
from ..storage.weights import MAX_BYTES

MOST_BYTES = MAX_BYTES // 4  # a checkpoint also holds the optimizer's state


def trial_network(spec: NetworkSpec, rules: Rules) -> nn.Module:
    """Train one of a class's networks for two steps, store it, and load it. Returns that one."""
    net = spec.build(rules, MOST_BYTES)
    check_network(net, rules)
    for _ in range(2):
        check_gradients(net, rules)
    loaded = spec.rebuild(rules, arrays_of(net))
    if not reproduces_outputs(loaded, new_probe(net, rules), tolerance=1e-5):
        new, old = _unstored(loaded), _unstored(net)
        lost = [name for name in old if not np.array_equal(old[name], new.get(name, ()))]
        raise SolitaireError(
            f"a {spec.cls.__name__} could not be saved, since its state_dict lacks "
            f"{', '.join(lost) or 'something that it computes with'}: keep all that is random "
            "or changes in training in parameters, or in buffers made by register_buffer"
        )
    return net


def _unstored(net: nn.Module) -> dict[str, Any]:
    """The numbers and arrays in a network's attributes that its `state_dict` leaves out."""
    found: dict[str, Any] = dict(net.named_buffers())
    for prefix, layer in net.named_modules():
        found |= {f"{prefix}.{name}".lstrip("."): each for name, each in vars(layer).items()}
    stored = net.state_dict()
    return {
        name: each.detach().float() if isinstance(each, Tensor) else each
        for name, each in found.items()
        if name not in stored
        and (isinstance(each, Tensor | np.ndarray) or type(each) in (int, float))
    }


def check_algorithm(algorithm: Any, policy: str) -> None:
    if not (isinstance(algorithm, type) and issubclass(algorithm, Algorithm)):
        raise SolitaireError(
            "algorithm must be a subclass of solitaire_agents.algorithms.Algorithm, and not "
            f"{brief(algorithm)}"
        )
    name = algorithm.__name__
    if policy == "search":
        raise SolitaireError(f"--policy search has its own algorithm, and cannot use {name}")
    if inspect.isabstract(algorithm):
        raise SolitaireError(f"{name} needs the method learn, which plays and learns")
    declared = algorithm.Hyperparameters
    parents = [each for each in algorithm.__bases__ if issubclass(each, Algorithm)]
    nested = [each for each in vars(algorithm).values() if isinstance(each, type)]
    if (
        not all(issubclass(declared, each.Hyperparameters) for each in parents)
        or declared.__init__ is not Hyperparameters.__init__
        or any(issubclass(each, Hyperparameters) and each is not declared for each in nested)
    ):
        bases = ", ".join(f"{each.__name__}.Hyperparameters" for each in parents)
        raise SolitaireError(
            f"{name} must declare its hyperparameters in `class Hyperparameters({bases}):`, "
            "with no __init__ and no dataclass"
        )
    for key in algorithm.Hyperparameters.defaults():
        if isinstance(getattr(algorithm, key, None), int | float | str):
            raise SolitaireError(f"{name}.{key} would be ignored: put it in {name}.Hyperparameters")


def check_new_algorithm(algorithm: Algorithm) -> None:
    name = type(algorithm).__name__
    if not isinstance(getattr(algorithm, "optimizer", None), Optimizer):
        raise SolitaireError(
            f"{name} has no optimizer: its __init__ must call super().__init__, and "
            "make_optimizer must return one"
        )
    if attributes_of(algorithm, lr_scheduler.LRScheduler):
        raise SolitaireError(
            f"{name}'s scheduler would begin again when the run resumes: declare decay = 0.0, and "
            "set the learning rate from self.progress in learn"
        )


def check_all_trained(algorithm: Algorithm) -> None:
    """Refuse a module beside the network that gets gradients, which no optimizer follows."""
    optimizers = attributes_of(algorithm, Optimizer).values()
    known = {p for each in optimizers for group in each.param_groups for p in group["params"]}
    known.update(algorithm.network.parameters())
    for name, module in attributes_of(algorithm, nn.Module).items():
        if any(each.grad is not None and each not in known for each in module.parameters()):
            raise SolitaireError(
                f"no optimizer trains self.{name}: give its parameters to "
                "self.optimizer.add_param_group, or call it under torch.no_grad()"
            )

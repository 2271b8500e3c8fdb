"""Refuses a user's class before the run begins, if the run could only end badly."""

import inspect
from typing import Any

import numpy as np
from torch import Tensor, nn

from solitaire_env import Rules, SolitaireError
from solitaire_env.support.checks import brief

from ..algorithms.base import Algorithm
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
    inherited = (each.Hyperparameters for each in algorithm.__mro__ if issubclass(each, Algorithm))
    if not all(issubclass(algorithm.Hyperparameters, each) for each in inherited):
        raise SolitaireError(
            f"{name}.Hyperparameters must be a subclass of its parent's, as in "
            "`class Hyperparameters(PPO.Hyperparameters):`"
        )
    for key in algorithm.Hyperparameters.defaults():
        if isinstance(getattr(algorithm, key, None), int | float | str):
            raise SolitaireError(f"{name}.{key} would be ignored: put it in {name}.Hyperparameters")

"""Makes a network from its class, its arguments and its arrays."""

import dataclasses
import inspect
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_env import Rules, SolitaireError
from solitaire_env.support.checks import brief

from ..storage.weights import MAX_BYTES
from .calling import random_states_kept, to_array
from .probes import new_probe


@dataclasses.dataclass(frozen=True)
class NetworkSpec:
    """A network's class, and the arguments to call it with."""

    cls: type[nn.Module]
    kwargs: dict[str, Any]

    @classmethod
    def checked(cls, network: Any, kwargs: Any) -> "NetworkSpec":
        if isinstance(network, nn.Module):
            raise SolitaireError(
                f"network must be the class {type(network).__name__} itself, with its arguments in "
                "network_kwargs"
            )
        if not (isinstance(network, type) and issubclass(network, nn.Module)):
            raise SolitaireError(
                f"network must be a subclass of torch.nn.Module, not {brief(network)}"
            )
        try:  # the class gets what a weights file will give it back, such as a list for a tuple
            stored = json.loads(json.dumps(dict(kwargs or {}), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise SolitaireError(f"network_kwargs must be a dict of JSON values: {error}") from None
        return cls(network, stored)

    def build(self, rules: Rules, most_bytes: int = MAX_BYTES) -> nn.Module:
        """A new network on the CPU. Its first weights come from torch's random state."""
        name, signature = self.cls.__name__, inspect.signature(self.cls)
        given = {"rules": rules} if takes_rules(self.cls) else {}
        try:
            signature.bind_partial(**given, **self.kwargs)  # names a misspelt argument first
            with _size_limited(most_bytes):
                net = self.cls(**given, **self.kwargs).cpu()
        except Exception as error:
            raise SolitaireError(
                f"could not make a {name} with the arguments {self.kwargs}: {error}. "
                f"It takes {', '.join(signature.parameters) or 'none'}"
            ) from error
        if any(map(nn.parameter.is_lazy, net.parameters())):
            new_probe(net, rules)  # a lazy layer has no shape until its first call
        return net

    def rebuild(self, rules: Rules, arrays: Mapping[str, NDArray[Any]]) -> nn.Module:
        """A new network in eval mode, with these weights. Random states stay as they are."""
        with random_states_kept():
            net = self.build(rules)
        load_arrays(net, arrays)
        return net.eval()

    def to_dict(self) -> dict[str, Any]:
        return describe_class(self.cls) | {"kwargs": self.kwargs}


def _size_limited(most_bytes: int) -> Any:
    """Refuses a network at the layer that makes it too large, before that layer is filled in."""
    sizes = {}

    def count(layer: nn.Module, name: str, weights: nn.Parameter) -> None:
        sizes[id(weights)] = 0 if nn.parameter.is_lazy(weights) else weights.nbytes
        if sum(sizes.values()) > most_bytes:
            raise SolitaireError(f"its weights pass the limit of {most_bytes / 1e6:,.0f} MB")

    return nn.modules.module.register_module_parameter_registration_hook(count)


def takes_rules(cls: type) -> bool:
    return "rules" in inspect.signature(cls).parameters


def describe_class(cls: type) -> dict[str, Any]:
    """For a card. The file is there to remind the user, and is never imported."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return {"class": cls.__name__, "file": file and Path(file).name}


def classes_named(stored: Mapping[str, Any], given: Any, what: str = "network") -> list[type]:
    """Those of the user's classes that have the name in a stored `describe_class`."""
    given = [] if given is None else given if isinstance(given, list | tuple) else [given]
    for each in given:
        if not isinstance(each, type):
            raise SolitaireError(f"{what} must be a class, not {brief(each)}")
    name = stored["class"]
    if classes := [each for each in given if each.__name__ == name]:
        return classes
    others = f", not a {' or '.join(each.__name__ for each in given)}" if given else ""
    raise SolitaireError(
        f"its {what} is a {name}{others}, and stored files hold no code: "
        f"add --{what} {stored.get('file') or 'FILE.py'}:{name}, or {what}={name} in Python"
    )


def arrays_of(net: nn.Module) -> dict[str, NDArray[Any]]:
    """A copy of a network's weights and buffers, by name."""
    arrays = {}
    for name, value in net.state_dict().items():
        if not isinstance(value, Tensor):
            raise SolitaireError(f"a weights file holds only tensors, and {name!r} is not one")
        arrays[_stored_name(name)] = to_array(value)
    return arrays


def load_arrays(net: nn.Module, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Set a network's weights, refusing arrays that are for another shape of network."""
    layers = net.state_dict()
    wanted = {_stored_name(name): tuple(value.shape) for name, value in layers.items()}
    stored = {name: array.shape for name, array in arrays.items()}
    for name in wanted | stored:
        if wanted.get(name) != stored.get(name):
            raise SolitaireError(
                f"the stored network has another shape than this one: its layer {name!r} is "
                f"{stored.get(name, 'absent')}, not {wanted.get(name, 'absent')}"
            )
    net.load_state_dict({name: torch.tensor(arrays[_stored_name(name)]) for name in layers})


def _stored_name(name: str) -> str:
    return name.replace("_orig_mod.", "")  # which `torch.compile` adds to the layers that it wraps

"""What a network is: a class with its arguments, and a call from observations to outputs."""

import contextlib
import dataclasses
import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_env import Rules, SolitaireError
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.support.checks import brief, one_of

from .mercis import MASKED

#: Weights files name a network's arrays as `CardGraphPolicy` does.
PREFIX = "net."


@dataclasses.dataclass(frozen=True)
class NetworkSpec:
    """A network's class, and the arguments to call it with."""

    cls: type[nn.Module]
    kwargs: dict[str, Any]

    @classmethod
    def checked(cls, network: Any, kwargs: Any) -> "NetworkSpec":
        if not (isinstance(network, type) and issubclass(network, nn.Module)):
            found = type(network).__name__ if isinstance(network, nn.Module) else None
            raise SolitaireError(
                f"network must be the class {found} itself, with its arguments in network_kwargs"
                if found
                else f"network must be a subclass of torch.nn.Module, not {brief(network)}"
            )
        try:  # the class gets what a weights file will give it back, such as a list for a tuple
            stored = json.loads(json.dumps(dict(kwargs or {}), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise SolitaireError(f"network_kwargs must be a dict of JSON values: {error}") from None
        return cls(network, stored)

    @property
    def takes_rules(self) -> bool:
        return "rules" in inspect.signature(self.cls).parameters

    def build(self, rules: Rules) -> nn.Module:
        """A new network. Its first weights come from torch's random state."""
        name, signature = self.cls.__name__, inspect.signature(self.cls)
        given = {"rules": rules} if self.takes_rules else {}
        try:
            signature.bind_partial(
                **given, **self.kwargs
            )  # so that a misspelt name is the one named
            return self.cls(**given, **self.kwargs)
        except Exception as error:
            raise SolitaireError(
                f"could not make a {name} with the arguments {self.kwargs}: {error}. "
                f"It takes {', '.join(signature.parameters) or 'none'}"
            ) from error

    def to_dict(self) -> dict[str, Any]:
        """For a card. The file is there to remind the user, and is never imported."""
        file = getattr(sys.modules.get(self.cls.__module__), "__file__", None)
        return {"class": self.cls.__name__, "file": file and Path(file).name, "kwargs": self.kwargs}


def unwrapped(net: nn.Module) -> nn.Module:
    """The module inside `torch.compile`, `DistributedDataParallel` and `DataParallel`."""
    if isinstance(net, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return unwrapped(net.module)
    return unwrapped(net.get_submodule("_orig_mod")) if hasattr(net, "_orig_mod") else net


def observation_of(net: nn.Module) -> str:
    """The kind of observation that a network reads."""
    name = f"{type(net).__name__}.observation"
    return one_of(name, getattr(net, "observation", "graph"), KINDS)


def to_tensors(arrays: Any, device: torch.device) -> Any:
    """A copy of an array, or of a dict of them."""
    if isinstance(arrays, Mapping):
        return {key: to_tensors(array, device) for key, array in arrays.items()}
    return torch.tensor(arrays, device=device)


def masked_outputs(net: nn.Module, observations: Any, masks: Tensor) -> tuple[Tensor, Tensor]:
    """A network's logits, hugely negative where masked, and its values."""
    hidden = ~masks  # before the network can change them
    outputs = net(observations, masks)
    is_pair = isinstance(outputs, tuple | list) and all(isinstance(o, Tensor) for o in outputs)
    if not is_pair or [output.shape for output in outputs] != [masks.shape, masks.shape[:1]]:
        raise SolitaireError(
            f"{type(net).__name__} returned {_described(outputs)}, and must return a pair: logits "
            f"of shape {tuple(masks.shape)} and values of shape ({len(masks)},)"
        )
    logits, values = outputs
    if not (logits.is_floating_point() and values.is_floating_point()):
        raise SolitaireError(
            f"{type(net).__name__} returned {logits.dtype} logits and {values.dtype} values, "
            "and both must be floats"
        )
    return logits.float().masked_fill(hidden, MASKED), values.float()


def _described(outputs: Any) -> str:
    if isinstance(outputs, Tensor):
        return f"one tensor of shape {tuple(outputs.shape)}"
    if isinstance(outputs, tuple | list) and outputs:
        return " and ".join(map(_described, outputs)).replace("one tensor", "a tensor")
    return "None" if outputs is None else f"a {type(outputs).__name__}"


def played_outputs(net: nn.Module, observations: Any, masks: NDArray[Any]) -> tuple[Tensor, Tensor]:
    """`masked_outputs` of arrays, as the network plays: in eval mode, and finite."""
    device = next(net.parameters(), torch.empty(0)).device
    with torch.no_grad(), eval_mode(net):
        inputs = to_tensors(observations, device), to_tensors(masks != 0, device)
        logits, values = masked_outputs(net, *inputs)
    for what, output in (("logits of allowed actions", logits), ("values", values)):
        if not output.isfinite().all():
            found = "NaN" if output.isnan().any() else "infinity"
            raise SolitaireError(
                f"{type(net).__name__} returned {found} among its {what}, which must be finite"
            )
    return logits.cpu(), values.cpu()


@contextlib.contextmanager
def eval_mode(net: nn.Module) -> Iterator[None]:
    """Afterwards each layer is in the mode that the user left it in."""
    modes = [(layer, layer.training) for layer in net.modules()]
    net.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            layer.training = training

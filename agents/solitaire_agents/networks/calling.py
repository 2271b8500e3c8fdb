"""How any network is called, and what it must return."""

import contextlib
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_env import SolitaireError
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.support.checks import one_of

from .card_graph import MASKED


def unwrapped(net: nn.Module) -> nn.Module:
    """The module inside `torch.compile`, `DistributedDataParallel` and `DataParallel`."""
    if isinstance(net, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return unwrapped(net.module)
    return unwrapped(net.get_submodule("_orig_mod")) if hasattr(net, "_orig_mod") else net


def observation_of(net: nn.Module) -> str:
    """The kind of observation that a network reads."""
    name = f"{type(net).__name__}.observation"
    return one_of(name, getattr(net, "observation", "graph"), KINDS)


def device_of(net: nn.Module) -> torch.device:
    return next(net.parameters(), torch.empty(0)).device


def to_tensors(arrays: Any, device: torch.device) -> Any:
    """A copy of an array, or of a dict of them."""
    if isinstance(arrays, Mapping):
        return {key: to_tensors(array, device) for key, array in arrays.items()}
    return torch.as_tensor(arrays).to(device, copy=True)


def to_array(tensor: Tensor) -> NDArray[Any]:
    """A copy. NumPy has no bfloat16."""
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()


def masked_outputs(net: nn.Module, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
    """A network's logits, hugely negative where masked, and its values.

    It is given copies of the arrays or tensors, on its own device, and may change them.
    """
    device = device_of(net)
    masks = to_tensors(masks, device).bool()
    hidden = ~masks
    outputs = net(to_tensors(observations, device), masks)
    is_pair = isinstance(outputs, tuple | list) and all(isinstance(o, Tensor) for o in outputs)
    if not is_pair or [output.shape for output in outputs] != [masks.shape, masks.shape[:1]]:
        raise SolitaireError(
            f"{type(net).__name__} returned {described(outputs)}, and must return a pair: logits "
            f"of shape {tuple(masks.shape)} and values of shape ({len(masks)},)"
        )
    logits, values = outputs
    if not (logits.is_floating_point() and values.is_floating_point()):
        raise SolitaireError(
            f"{type(net).__name__} returned {logits.dtype} logits and {values.dtype} values, "
            "and both must be floats"
        )
    return logits.float().masked_fill(hidden, MASKED), values.float()


def described(outputs: Any) -> str:
    if isinstance(outputs, Tensor):
        return f"one tensor of shape {tuple(outputs.shape)}"
    if isinstance(outputs, np.ndarray):
        return f"an array of shape {outputs.shape}"
    if isinstance(outputs, tuple | list) and outputs:
        return " and ".join(map(described, outputs)).replace("one tensor", "a tensor")
    return "None" if outputs is None else f"a {type(outputs).__name__}"


def played_outputs(net: nn.Module, observations: Any, masks: Any) -> tuple[NDArray[Any], ...]:
    """`masked_outputs` as the network plays: in eval mode, finite, and as arrays."""
    with torch.no_grad(), eval_mode(net):
        logits, values = masked_outputs(net, observations, masks)
    for what, output in (("logits of allowed actions", logits), ("values", values)):
        if not output.isfinite().all():
            found = "NaN" if output.isnan().any() else "infinity"
            raise SolitaireError(
                f"{type(net).__name__} returned {found} among its {what}, which must be finite"
            )
    return to_array(logits), to_array(values)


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


@contextlib.contextmanager
def random_states_kept() -> Iterator[None]:
    """Afterwards the generators of torch, NumPy and Python are as they were."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)

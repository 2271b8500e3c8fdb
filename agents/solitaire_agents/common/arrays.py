"""A torch module's weights as NumPy arrays, and back."""

from typing import Any

import torch
from numpy.typing import NDArray

from solitaire_env import SolitaireError


def arrays_of(network: torch.nn.Module) -> dict[str, NDArray[Any]]:
    """A copy of a network's weights and buffers."""
    arrays = {}
    for name, value in network.state_dict().items():
        if not isinstance(value, torch.Tensor):
            raise SolitaireError(f"a weights file holds only tensors, and {name!r} is not one")
        arrays[name] = to_array(value)
    return arrays


def to_array(tensor: torch.Tensor) -> NDArray[Any]:
    """A copy. NumPy has no bfloat16."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy().copy()


def load_arrays(network: torch.nn.Module, arrays: dict[str, NDArray[Any]]) -> None:
    """Set a network's weights, refusing arrays that are for another shape of network."""
    wanted = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    stored = {name: array.shape for name, array in arrays.items()}
    for name in wanted | stored:
        if wanted.get(name) != stored.get(name):
            raise SolitaireError(
                f"the stored network has another shape than this one: its layer {name!r} is "
                f"{stored.get(name, 'absent')}, not {wanted.get(name, 'absent')}"
            )
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

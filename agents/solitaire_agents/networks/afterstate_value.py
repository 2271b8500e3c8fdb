"""The value network of the `search` agent, which rates the position in which a card is drawn.

It reads hand-made counts and has no policy, so it is the one network that only `TD` can train.
"""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..counts.features import FEATURES, WEIGHT, weigh
from ..search.kernels import NARROW, WIDE

# What each count adds to the logit before any learning, so that the first games get somewhere.
_FIRST_GUESS = {"home": 0.02, "empty": 0.15, "segments": -0.05, "waste": -0.06, "over_lower": -0.02}


class TorchValueNetwork(nn.Module):
    """The logit of a win. `search.kernels` computes the same function."""

    units: Tensor
    centre: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(WEIGHT / 2, dtype=torch.float32))
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.first = nn.Linear(FEATURES, WIDE)
        self.hidden = nn.Linear(WIDE, NARROW)
        self.out = nn.Linear(NARROW, 1, bias=False)
        with torch.no_grad():
            self.first.weight[-1] = torch.tensor(weigh(_FIRST_GUESS)) / self.units
            self.out.weight.mul_(0.1)

    def forward(self, counts: Tensor) -> Tensor:
        sums = self.first((counts.float() - self.centre) * self.units)
        return self.out(self.hidden(sums.relu()).relu())[..., 0] + sums[..., -1]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The same function's layers for counts that are neither centred nor scaled."""
        first = self.first.weight * self.units
        layers = {
            "first": first.T,
            "first_bias": self.first.bias - first @ self.centre,
            "hidden": self.hidden.weight,
            "hidden_bias": self.hidden.bias,
            "out": self.out.weight[0],
        }
        return {name: layer.detach().cpu().numpy().copy() for name, layer in layers.items()}

    @torch.no_grad()
    def set_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """The inverse of `arrays`."""
        given = {name: torch.tensor(array).to(self.units) for name, array in arrays.items()}
        self.first.weight.copy_(given["first"].T / self.units)
        self.first.bias.copy_(given["first_bias"] + self.centre @ given["first"])
        self.hidden.weight.copy_(given["hidden"])
        self.hidden.bias.copy_(given["hidden_bias"])
        self.out.weight.copy_(given["out"][None])

    def centre_on(self, counts: Tensor) -> None:
        """Inputs around 0 are easier to learn from. The function stays as it is."""
        arrays = self.arrays()
        self.centre.copy_(counts.float().mean((0, 1)))
        self.set_arrays(arrays)


class StoredValueNetwork(nn.Module):
    """The layers of a `TorchValueNetwork` as a weights file holds them, and as the search reads."""

    def __init__(self) -> None:
        super().__init__()
        for name, array in TorchValueNetwork().arrays().items():
            self.register_parameter(name, nn.Parameter(torch.tensor(array)))

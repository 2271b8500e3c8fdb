"""SOAP (Vyas et al., 2024, arXiv:2409.11321): Adam along the principal axes of the gradients.

With matrices as small as ours a step costs little more than Adam's, and learns more from a batch.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _SQUARES, _SPREAD = 0.9, 0.99, 0.97  # the decay of each running mean
_STEPS_A_TURN = 10


class Soap(torch.optim.Optimizer):
    """An optimizer to use as you would Adam. It learns `CardGraphNet` from far fewer samples."""

    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3) -> None:
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Move each parameter that has a gradient. A closure is not called."""
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    weights.sub_(self._direction(weights, weights.grad), alpha=group["lr"])

    def _direction(self, weights: Tensor, slope: Tensor) -> Tensor:
        state, is_matrix = self.state[weights], slope.ndim == 2
        if not state:
            state.update(step=torch.tensor(0.0), mean=slope * 0, squares=slope * 0)
            for side, size in enumerate(slope.shape if is_matrix else ()):
                state[f"spread{side}"] = slope.new_zeros(size, size)
                state[f"axes{side}"] = torch.eye(size).to(slope)
        step = int(state["step"].add_(1))
        mean = state["mean"].lerp_(slope, 1 - _MOMENTUM)
        if is_matrix:
            for side, rows in enumerate((slope, slope.T)):
                spread = state[f"spread{side}"].addmm_(rows, rows.T, beta=_SPREAD)
                if step % _STEPS_A_TURN == 1:  # one power iteration; MPS has no QR
                    axes = state[f"axes{side}"]
                    axes.copy_(torch.linalg.qr((spread @ axes + 1e-20 * axes).cpu()).Q)
            left, right = state["axes0"], state["axes1"]
            slope, mean = left.T @ slope @ right, left.T @ mean @ right
        squares = state["squares"].lerp_(slope.square(), 1 - _SQUARES)
        unbias = (1 - _SQUARES**step) ** 0.5 / (1 - _MOMENTUM**step)
        direction = (mean * unbias / (squares.sqrt() + 1e-8)).clamp_(-3, 3)
        return left @ direction @ right.T if is_matrix else direction

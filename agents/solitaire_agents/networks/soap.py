"""SOAP (Vyas et al., 2024, arXiv:2409.11321): Adam in the eigenbasis of the gradients' covariance.

With small matrices a step costs little more than Adam's, and learns more from a batch.
Stored Stable-Baselines3 zips name this module, so it must keep its path.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _SQUARES, _COVARIANCE = 0.9, 0.99, 0.97  # the decay of each running mean
_STEPS_A_BASIS = 10
# A longer side of a matrix keeps its own axes, as in the paper: rotating it would cost too much.
_LONGEST_SIDE = 256
# The keys that checkpoints store a matrix's state under: for its rows, and for its columns.
_COVARIANCES, _EIGENBASES = ("spread0", "spread1"), ("axes0", "axes1")


class Soap(torch.optim.Optimizer):
    """An optimizer to use as you would Adam. It learns `CardGraphNet` from far fewer samples."""

    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3) -> None:
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each parameter that has a gradient. A closure is called first, for the loss."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    weights.sub_(self._direction(weights, weights.grad), alpha=group["lr"])
        return loss

    def _direction(self, weights: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weights]
        if not state:
            state.update(step=torch.tensor(0.0), mean=gradient * 0, squares=gradient * 0)
            for side, size in enumerate(gradient.shape if gradient.ndim == 2 else ()):
                if size <= _LONGEST_SIDE:
                    state[_COVARIANCES[side]] = gradient.new_zeros(size, size)
                    state[_EIGENBASES[side]] = torch.eye(size).to(gradient)
        step = int(state["step"].add_(1))
        mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        bases = [state.get(key) for key in _EIGENBASES]
        rotated = _adam(state["squares"], _rotate(mean, *bases), _rotate(gradient, *bases), step)
        direction = _rotate(rotated, *(None if basis is None else basis.T for basis in bases))
        for side, basis in enumerate(bases):
            if basis is not None:
                rows = gradient.T if side else gradient
                covariance = state[_COVARIANCES[side]].addmm_(rows, rows.T, beta=_COVARIANCE)
                if step % _STEPS_A_BASIS == 1:  # one power iteration; MPS has no QR
                    basis.copy_(torch.linalg.qr((covariance @ basis + 1e-20 * basis).cpu()).Q)
        if step == 1:  # that step was plain Adam's, so its squares move into the first eigenbasis
            state["squares"].copy_((1 - _SQUARES) * _rotate(gradient, *bases).square())
        return direction


def _rotate(matrix: Tensor, left: Tensor | None, right: Tensor | None) -> Tensor:
    matrix = matrix if left is None else left.T @ matrix
    return matrix if right is None else matrix @ right


def _adam(squares: Tensor, mean: Tensor, gradient: Tensor, step: int) -> Tensor:
    """Adam's direction, bounded because `squares` lags behind a change of basis."""
    squares.lerp_(gradient.square(), 1 - _SQUARES)
    unbias = (1 - _SQUARES**step) ** 0.5 / (1 - _MOMENTUM**step)
    return mean.div(squares.sqrt().add_(1e-8)).mul_(unbias).clamp_(-3, 3)

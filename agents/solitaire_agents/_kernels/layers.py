"""Network layers, a row at a time. Unlike a BLAS product, no row's result depends on the batch."""

from solitaire_env._engine.jit import arithmetic, kernel
from solitaire_env._engine.state import Array


@arithmetic
def add_scaled(total: Array, weights: Array, amount: float) -> None:
    for i in range(len(total)):
        total[i] += weights[i] * amount


@kernel
def add_product(totals: Array, inputs: Array, weights: Array) -> None:
    """`totals += inputs @ weights`, skipping the many inputs that are 0."""
    for row in range(len(inputs)):
        for i in range(inputs.shape[1]):
            if inputs[row, i] != 0:
                add_scaled(totals[row], weights[i], inputs[row, i])

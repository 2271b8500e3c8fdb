"""Copies trained weights into the package, with their score on the validation deals:

    python tools/ship_weights.py NAME MODEL [DEALS]

`NAME` is a versioned name such as `ppo-v0`, and `MODEL` a run's folder or a weights file.
All the shipped weights must fit in 5 MB, so they are rounded and compressed before they are scored.
"""

import json
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.evaluation.evaluate import evaluate
from solitaire_agents.loading import from_weights
from solitaire_agents.storage.finding import find_weights
from solitaire_agents.storage.weights import SHIPPED, Weights, read_weights
from solitaire_env.support.files import write_text


def _rounded(array: NDArray[Any]) -> NDArray[Any]:
    """A matrix as float16, with the 8 significant bits of bfloat16 so that it compresses well."""
    if array.ndim < 2:
        return array
    fraction, exponent = np.frexp(array)
    return np.ldexp(np.round(fraction * 256) / 256, exponent).astype(np.float16)


def _each_rounded(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {key: _rounded(array) for key, array in arrays.items()}


def _ship(name: str, model: str, deals: str = "validation") -> None:
    weights = read_weights(find_weights(model, None))
    # Only a CardGraphNet is large enough to round, whether it is the policy or a search's value.
    arrays = _each_rounded(weights.arrays) if weights.policy == "graph" else weights.arrays
    weights = Weights(weights.card, arrays, graph=_each_rounded(weights.graph))
    report = evaluate(
        weights.rules, from_weights(name, weights), deals, workers=None, progress=True
    )
    score = {
        key: report.to_dict()[key] for key in ("deals", "games", "wins", "win_rate", "interval")
    }
    card = {key: value for key, value in weights.card.items() if key != "validation"}
    card |= {"name": name, "score": score}
    path = SHIPPED / name / f"{weights.rules.name}.npz"
    Weights(card, weights.arrays, graph=weights.graph).write(path)
    np.savez_compressed(path, **np.load(path))
    write_text(path.with_suffix(".json"), json.dumps(card, indent=2) + "\n")
    print(report)


if __name__ == "__main__":
    _ship(*sys.argv[1:])

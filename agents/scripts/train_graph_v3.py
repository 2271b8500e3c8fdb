"""Trains `graph-v3` in Marie Rose: a deeper `graph-v2`, which learns to postpone its moves.

    python agents/scripts/train_graph_v3.py

It copies a teacher that leaves until after the draw whatever can wait. docs/training.md explains
the settings, and exact_labels.py trains the same version in Fortress of Mercy.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import torch
import train_graph_v2
from grow_network import deepened, grown

from solitaire_agents import compare, train
from solitaire_agents.networks import load_network, save_network

GAME = "marie-rose"
SETTINGS = train_graph_v2.SETTINGS[GAME] | {
    "teacher_postpones": True,
    "teacher_width": 500,
    "regret": 60,
}
#: Each run's steps and further settings. Rollouts are slow, so only the second has them.
STAGES: list[tuple[int, dict[str, Any]]] = [
    (2_400_000, {"learning_rate": 0.001, "regret_rollouts": 0}),
    (900_000, {"learning_rate": 0.0005, "regret_rollouts": 2}),
]


def main(share: float, deals: str) -> None:
    torch.manual_seed(0)
    network = deepened(grown(load_network("graph-v2", GAME), 64, 4), (3, 3, 3, 3))
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder) / "deep.npz"
        save_network(network, GAME, weights)
        for steps, changes in STAGES:
            run = train(
                GAME,
                steps=round(steps * share),
                start_from=weights,
                hyperparameters=SETTINGS | changes,
            )
            weights = run.path / "last.npz"
    print(compare(GAME, {"yours": weights, "shipped": "graph-v3"}, deals))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
    parser.add_argument("--deals", default="10000:11000", help="to score it on")
    main(**vars(parser.parse_args()))

"""Trains `graph-v3` in Marie Rose: a deeper `graph-v2`, which learns to postpone its moves.

    python agents/scripts/train_graph_v3.py

It copies a teacher that leaves until after the draw whatever can wait. docs/training.md explains
the settings, and exact_labels.py trains the same version in Fortress of Mercy.
"""

import argparse

import torch
import train_graph_v2
from grow_network import deepened, grown, train_further

from solitaire_agents import compare, train
from solitaire_agents.networks import load_network

GAME = "marie-rose"
SETTINGS = train_graph_v2.SETTINGS[GAME] | {
    "teacher_postpones": True,
    "teacher_width": 500,
    "regret": 60,
}
# Rollouts are slow, so only the second of two runs has them.
FIRST_STEPS, FIRST = 2_400_000, SETTINGS | {"learning_rate": 0.001, "regret_rollouts": 0}
SECOND_STEPS, SECOND = 900_000, SETTINGS | {"learning_rate": 0.0005, "regret_rollouts": 2}


def main(share: float, deals: str) -> None:
    torch.manual_seed(0)
    network = deepened(grown(load_network("graph-v2", GAME), 64, 4), (3, 3, 3, 3))
    run = train_further(network, GAME, steps=round(FIRST_STEPS * share), hyperparameters=FIRST)
    start = run.path / "last.npz"
    run = train(GAME, steps=round(SECOND_STEPS * share), start_from=start, hyperparameters=SECOND)
    print(compare(GAME, {"yours": run.path / "last.npz", "shipped": "graph-v3"}, deals))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
    parser.add_argument("--deals", default="10000:11000", help="to score it on")
    main(**vars(parser.parse_args()))

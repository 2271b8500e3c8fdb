"""Trains `graph-v2`: a larger copy of `graph-v1`, trained further by two workers.

    python agents/scripts/train_graph_v2.py --game marie-rose
    python agents/scripts/train_graph_v2.py --game fortress-of-mercy

On two cores the first takes about an hour, and the second 35 minutes.
docs/training.md explains the settings.
"""

import argparse
from typing import Any

import torch
from grow_network import grown, train_further

from solitaire_agents import compare
from solitaire_agents.networks import load_network

SHAPES = {
    "fortress-of-mercy": {"width": 56, "rounds": 7},
    "marie-rose": {"width": 48, "rounds": 4},
}
STEPS = {"fortress-of-mercy": 5_000_000, "marie-rose": 3_500_000}
SETTINGS: dict[str, dict[str, Any]] = {
    # A strong policy expects 0.6 of the cards at most deals, so the default `decided_at` would end
    # the very games that it still has to learn from.
    "fortress-of-mercy": {
        "dead_ends": 3,
        "decided_at": 0.8,
        "play_out": 0.1,
        "envs": 256,
        "batch": 256,
        "learning_rate": 0.0009,
        "decay": 0.9,
        "entropy": 0.004,
    },
    # The policy copies moves that the teacher finds without rollouts. Their regrets come from
    # rollouts, and weigh enough to overrule the copying where a few hundredths of a logit are lost.
    "marie-rose": {
        "teacher": "search-v1",
        "teacher_width": 150,
        "own_moves": 0.7,
        "regret": 150,
        "regret_rollouts": 2,
        "envs": 128,
        "batch": 128,
        "learning_rate": 0.0012,
        "decay": 1,
        "gamma": 0.99,
        "gae_lambda": 0.8,
        "value_weight": 0.25,
    },
}


def main(game: str, share: float, deals: str) -> None:
    torch.manual_seed(0)
    run = train_further(
        grown(load_network("graph-v1", game), **SHAPES[game]),
        game,
        policy="graph",
        steps=round(STEPS[game] * share),
        hyperparameters=SETTINGS[game],
        workers=2,
    )
    print(compare(game, {"yours": run, "shipped": "graph-v2"}, deals))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--game", choices=[*SHAPES], default="marie-rose")
    parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
    parser.add_argument("--deals", default="10000:11000", help="to score it on")
    main(**vars(parser.parse_args()))

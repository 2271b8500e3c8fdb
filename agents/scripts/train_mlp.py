"""Trains the `mlp` agent: Stable-Baselines3's stock MLP on the flat observation.

    python agents/scripts/train_mlp.py --game fortress-of-mercy

It wins under 1% of either game. It is here to show why train_graph.py exists.
"""

import argparse

from solitaire_agents import compare, train

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--game", choices=["fortress-of-mercy", "marie-rose"], default="marie-rose")
parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
parser.add_argument("--deals", default="10000:11000", help="to score it on")
args = parser.parse_args()

settings = {
    "layers": (64, 64),  # the hidden widths, of the policy and of the critic
    "envs": 256,  # games played at once
    "rollout": 32,  # steps of each game between updates
    "batch": 1024,
    "epochs": 2,
    "learning_rate": 0.001,
    "move_cost": 0.0002,  # without it, shuffling cards to and fro is free
}
if args.game == "marie-rose":
    # Each of its 156 cards pays little, so the rewards are scaled up.
    settings |= {"reward_scale": 10, "move_cost": 0.0005}

run = train(args.game, policy="mlp", steps=round(2_000_000 * args.share), hyperparameters=settings)

print(compare(args.game, {"yours": run, "shipped": "mlp-v0"}, args.deals))

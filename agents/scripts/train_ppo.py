"""Trains the `ppo` agent, which scores each legal move by the position that it leads to.

    python agents/scripts/train_ppo.py --game fortress-of-mercy

The network is `MoveScorer`, and its inputs are the hand-made counts of counts/features.py.
"""

import argparse

from solitaire_agents import compare, train

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--game", choices=["fortress-of-mercy", "marie-rose"], default="marie-rose")
parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
parser.add_argument("--deals", default="10000:11000", help="to score it on")
args = parser.parse_args()

settings: dict[str, object] = {"envs": 256, "batch": 1024, "epochs": 2, "learning_rate": 0.002}
if args.game == "fortress-of-mercy":
    # Plain PPO, on the reward for each card sent home.
    steps = 20_000_000
    settings |= {"layers": (128, 64), "rollout": 32, "gamma": 0.999, "move_cost": 0.0002}
else:
    # The luck of the draw swamps one move's effect on the game. So the `search` agent coaches: each
    # move earns what it adds to the coach's value, and each turn is a short episode of its own.
    steps = 15_000_000
    settings |= {"layers": (128, 32), "coach": "search-v0", "rollout": 16}
    settings |= {"gamma": 0.97, "gae_lambda": 0.8, "move_cost": 0.002}

run = train(args.game, policy="moves", steps=round(steps * args.share), hyperparameters=settings)

print(compare(args.game, {"yours": run, "shipped": "ppo-v0"}, args.deals))

"""Trains sb3-contrib's MaskablePPO with its stock network and its default settings.

    python agents/scripts/train_maskable_ppo.py --game fortress-of-mercy --steps 100000

This is the baseline that a reader can compare with work on other environments, since nothing in it
is tuned for these games. The model is saved as a zip, which `solitaire evaluate` takes.
"""

import argparse

import torch
from sb3_contrib import MaskablePPO

from solitaire_agents import compare
from solitaire_agents.sb3 import SolitaireVecEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--game", default="fortress-of-mercy")
parser.add_argument("--steps", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--deals", default="10000:11000", help="to score it on")
parser.add_argument("--out", default="maskable_ppo.zip")
args = parser.parse_args()

torch.set_num_threads(1)  # the network is too small to gain from more
model = MaskablePPO("MlpPolicy", SolitaireVecEnv(args.game, 1), seed=args.seed, device="cpu")
model.learn(args.steps).save(args.out)
print(compare(args.game, {"MaskablePPO": model, "random": "random"}, args.deals))

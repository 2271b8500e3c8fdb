"""Trains sb3-contrib's MaskablePPO with its stock network, as the README's example does.

    python agents/scripts/train_maskable_ppo.py --game fortress-of-mercy

This is the baseline that a reader can compare with work on other environments, since no code in it
is made for these games. Its settings were chosen on validation deals of mini-rose, to learn quickly
on one core. The model is saved as a zip, which `solitaire evaluate` takes.
"""

import argparse
from typing import Any

import torch
from sb3_contrib import MaskablePPO

from solitaire_agents import compare
from solitaire_agents.sb3 import SolitaireVecEnv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--game", default="fortress-of-mercy")
parser.add_argument("--steps", type=int, default=150_000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--deals", default="10000:11000", help="to score it on")
parser.add_argument("--out", default="maskable_ppo.zip")
args = parser.parse_args()

torch.set_num_threads(1)  # the network is too small to gain from more
envs = SolitaireVecEnv(args.game, 32)
settings: dict[str, Any] = dict(
    n_steps=64, batch_size=512, n_epochs=4, learning_rate=0.003, gamma=0.999
)
model = MaskablePPO("MlpPolicy", envs, seed=args.seed, device="cpu", **settings)
model.learn(args.steps).save(args.out)
print(compare(args.game, {"MaskablePPO": model, "random": "random"}, args.deals))

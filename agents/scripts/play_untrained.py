"""Plays the agents that need no training, one move at a time: `random`, `greedy` and `solver`.

    python agents/scripts/play_untrained.py --deals 20

This is the loop inside `evaluate`. Any object with a `start` method can take an agent's place.
"""

import argparse

import gymnasium as gym
import numpy as np

from solitaire_agents import load_agent
from solitaire_env import Rules

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--deals", type=int, default=100, help="how many to play")
args = parser.parse_args()

# With every card in view, the solver needs nothing but the observation.
env = gym.make("solitaire_env:FortressOfMercy-v0")
for name in ("random", "greedy", "solver"):
    agent, wins = load_agent(name), 0
    for deal in range(10_000, 10_000 + args.deals):
        observation, info = env.reset(options={"deal": deal})
        act = agent.start(Rules.named("fortress-of-mercy"), np.random.default_rng(0))
        terminated = truncated = False
        while not (terminated or truncated):
            action = act(observation, info["action_mask"])
            observation, _, terminated, truncated, info = env.step(action)
        wins += info["is_success"]
    print(f"{name} won {wins} of {args.deals}")

"""Trains the value network of the `search` agent, for Marie Rose.

    python agents/scripts/train_search.py

The search plays games with the network, and the network learns from those games the chance of
winning after a draw. Fortress of Mercy hides no card, so there `search` needs no training.
"""

import argparse

from solitaire_agents import compare, load_agent, train

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
parser.add_argument("--deals", default="10000:11000", help="to score it on")
args = parser.parse_args()

settings = {
    "width": 120,  # a turn's search ends after this many positions with no new best
    "games": 32,  # played between updates
    "td_lambda": 0.8,
    "learning_rate": 0.001,
    # A search finds whatever its network overrates. So half the turns also follow a position that
    # the search passed over, with the same next card, and the network learns the difference.
    "rivals": 0.5,
    "rival_weight": 16,
}

turns = round(3_500_000 * args.share)  # a step is a whole turn: a search and a draw
run = train("marie-rose", policy="search", steps=turns, hyperparameters=settings)

# `search-v1` has the network of `search-v0`, and plays a turn's best choices on past the draw.
with_rollouts = load_agent(run)
with_rollouts.rollouts = 24

players = {"yours": run, "shipped": "search-v0"}
players |= {"yours, with rollouts": with_rollouts, "shipped, with rollouts": "search-v1"}
print(compare("marie-rose", players, args.deals))

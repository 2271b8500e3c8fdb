"""Trains `graph`, which learns from plain facts about the cards.

    python agents/scripts/train_graph.py --game fortress-of-mercy    # graph-v0
    python agents/scripts/expert_iteration.py                        # writes expert.npz
    python agents/scripts/train_graph.py --game fortress-of-mercy --expert expert.npz    # graph-v1

The network is `CardGraphNet`. Each stage starts from the weights of the one before, and changes
the settings of `--policy graph` that docs/training.md lists.
"""

import argparse

from solitaire_agents import compare, train

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--game", choices=["fortress-of-mercy", "marie-rose"], default="marie-rose")
parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
parser.add_argument("--deals", default="10000:11000", help="to score it on")
parser.add_argument("--expert", metavar="FILE", help="go on from what expert_iteration.py saved")
args = parser.parse_args()
if args.expert and args.game != "fortress-of-mercy":
    parser.error("--expert is for --game fortress-of-mercy")

stages: list[tuple[int, dict[str, object]]]
if args.expert:
    # Expert iteration improves the openings, and leaves later play worse than it found it: the
    # policy shuffles cards until every move would repeat a position. PPO on whole games mends that.
    gentle = {"dead_ends": 3, "envs": 256, "batch": 512, "learning_rate": 0.0003, "entropy": 0.003}
    stages = [(steps, {**gentle, "decay": 0.9}) for steps in (500_000, 1_600_000)]
elif args.game == "fortress-of-mercy":
    # Plain PPO learns the game. Then an auxiliary loss steers it away from moves that a short
    # search shows to be dead ends, which the reward would only reveal much later.
    small: dict[str, object] = {"envs": 128, "batch": 128, "learning_rate": 0.0025}
    dead_ends = {"dead_ends": 3, "envs": 256, "batch": 256, "learning_rate": 0.0018}
    stages = [(900_000, small), (5_000_000, {**dead_ends, "decay": 0.9, "entropy": 0.005})]
else:
    # The luck of the draw swamps one move's effect on the game, so the `search` agent teaches. The
    # policy first copies its moves, and then also learns how much each of its own gives away.
    imitation = {"teacher": "search-v0", "rounds": 4, "value_weight": 0.25}
    imitation |= {"gamma": 0.995, "gae_lambda": 0.8, "entropy": 0.005}
    regret = {
        **imitation,
        "teacher_width": 150,
        "gamma": 0.99,
        "envs": 128,
        "batch": 128,
        "decay": 1,
    }
    stages = [
        (210_000, {**imitation, "learning_rate": 0.003, "envs": 256, "batch": 256}),
        (600_000, {**regret, "regret": 20, "own_moves": 0.5}),
        (2_000_000, {**regret, "regret": 50, "own_moves": 0.7}),
    ]

run = args.expert
for steps, settings in stages:
    steps = round(steps * args.share)
    settings |= {"play_out": 1, "sample_share": 1}  # every game to its end, and every step
    run = train(args.game, policy="graph", steps=steps, start_from=run, hyperparameters=settings)

shipped = "graph-v1" if args.expert else "graph-v0"
print(compare(args.game, {"yours": run, "shipped": shipped}, args.deals))

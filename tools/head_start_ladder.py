"""Prints the table of easier games in docs/baselines.md. It trains an MLP for each row.

python tools/head_start_ladder.py
"""

import tempfile
from typing import Any

from solitaire_agents import evaluate, train
from solitaire_env import Rules

LADDERS = {"fortress-of-mercy": (4, 12, 20), "marie-rose": (24, 48, 72)}
STEPS, DEALS = 200_000, "10000:10200"


def first_legal(observations: Any, masks: Any) -> Any:
    return masks.argmax(axis=1)


def main() -> None:
    print("| game | `head_start` | first legal action | `random` | `greedy` | MLP | `solver` |")
    print("|---|---|---|---|---|---|---|")
    for game, head_starts in LADDERS.items():
        for head_start in head_starts:
            rules = Rules.named(game, head_start=head_start)
            with tempfile.TemporaryDirectory() as folder:
                mlp = train(rules, policy="mlp", steps=STEPS, out=folder, progress=False)
                players = (first_legal, "random", "greedy", mlp, "solver")
                rates = [f"{evaluate(rules, player, DEALS).win_rate:.1%}" for player in players]
            print(f"| {game} | {head_start} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()

"""Proves a game's test and validation puzzles afresh, and writes the file that ships.

    python tools/ship_puzzles.py fortress-of-mercy

The shipped puzzles never change, so the file must come out with the labels that it had.
"""

import sys
from pathlib import Path

import numpy as np

from solitaire_env.deals import DEAL_SETS
from solitaire_env.puzzle import FOLDER, PUZZLE_VERSION, puzzle_rules
from solitaire_env.solver.mercis import label_mercis, stuck_state


def ship(game: str, deals: int = DEAL_SETS["validation"].stop, folder: Path = FOLDER) -> Path:
    """Write a row of bits for each deal from 0, and return the file's path."""
    rules = puzzle_rules(game)
    wins = np.zeros((deals, rules.cards * len(rules.piles)), bool)
    for deal in range(deals):
        states = stuck_state(rules, deal)
        if states is not None and (labels := label_mercis(rules, states)) is not None:
            wins[deal, : len(labels)] = labels
    path = folder / f"{rules.name}.npz"
    np.savez_compressed(path, format=PUZZLE_VERSION, wins=np.packbits(wins, axis=1))
    return path


if __name__ == "__main__":
    print(ship(sys.argv[1]))

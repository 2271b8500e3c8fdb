"""Wins against positions evaluated, for examples/beam_search.py: the curve of docs/planning.md.

python tools/beam_curve.py [DEALS [PICTURE]]
"""

import runpy
import sys
from pathlib import Path

import numpy as np

from solitaire_agents import evaluate
from solitaire_agents.figures import new_figure, save_figure
from solitaire_env import winnable_deals

GAME = "fortress-of-mercy"


def main(deals: str = "0:1000", picture: str = "docs/images/beam.png") -> None:
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/beam_search.py"))
    planner, widths = example["BeamSearch"](), example["WIDTHS"]
    print(report := evaluate(GAME, planner, deals))
    positions = np.cumsum([planner.positions[width] for width in widths]) / report.games
    wins = np.cumsum([planner.wins[width] for width in widths])
    shares = 100 * wins / len(winnable_deals(GAME, deals))

    figure = new_figure(6.4, 3.4)
    axes = figure.subplots()
    axes.plot(positions, shares, "o-")
    for width, count, x, y in zip(widths, wins, positions, shares, strict=True):
        print(f"up to width {width}: {count} wins, {y:.1f}% of winnable, {x:.0f} positions a deal")
        axes.annotate(f"width {width}", (x, y), (5, -12), textcoords="offset points")
    axes.set(xlabel="positions given to the network, mean a deal", xlim=(0, 1.2 * positions[-1]))
    axes.set(ylabel="winnable deals won (%)", ylim=(shares[0] - 4, 100))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])

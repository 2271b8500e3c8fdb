"""Draws the learning curves of several runs, a panel for each game.

python examples/learning_curves.py curves.png runs/curve-*
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents import Run


def draw(picture: str, *folders: str) -> None:
    runs = [Run(folder) for folder in folders]
    games = sorted({str(run.settings["rules"]) for run in runs})
    figure, panels = plt.subplot_mosaic([games], figsize=(10, 3.4), layout="constrained")
    for run in runs:
        axes, history = panels[str(run.settings["rules"])], run.history
        played = ~np.isnan(history["win_rate"])
        label = f"seed {run.settings['seed']}"
        [line] = axes.plot(history["steps"][played], history["win_rate"][played], label=label)
        axes.plot(history["steps"], history["validation_win_rate"], "o", color=line.get_color())
    for game, axes in panels.items():
        axes.set(title=game, xlabel="steps", ylabel="games won", xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        axes.legend(frameon=False, loc="lower right")
    figure.savefig(picture)


if __name__ == "__main__":
    draw(*sys.argv[1:])

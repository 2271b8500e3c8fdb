"""The picture of a comparison."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from solitaire_env import SolitaireError
from solitaire_env.support.extras import require_extra
from solitaire_env.support.files import PathLike, atomic_write

from ..figures import new_figure
from .methods import Method
from .text import deals_title

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_plot_path(path: PathLike) -> str:
    """The picture's format, from the file's ending."""
    require_extra("plots", "matplotlib")
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise SolitaireError(f"plots are saved as .png, .svg or .pdf, and {path} is none of them")
    return kind


def draw(methods: Sequence[Method]) -> "Figure":
    """A bar and a curve for each. A bar has a dot for each run."""
    first = methods[0].reports[0]
    figure = new_figure(10, max(3.4, 1.4 + 0.45 * len(methods)))
    from matplotlib.ticker import PercentFormatter

    rates, progress = figure.subplots(1, 2)
    figure.suptitle(deals_title(first.rules, first._deals))
    cards = np.arange(first.rules.head_start, first.rules.cards + 1)
    for place, method in enumerate(methods):
        colour, rate, (low, high) = f"C{place % 10}", method.win_rate, method.interval
        rates.barh(place, rate, 0.6, color=colour, hatch="//" * method.sees_stock, edgecolor="w")
        rates.errorbar(rate, place, xerr=[[rate - low], [high - rate]], color="0.15", capsize=4)
        places = [place] * len(method.reports)
        rates.plot(
            method.win_rates,
            places,
            "o",
            color=colour,
            markeredgecolor="0.15",
            clip_on=False,
            zorder=3,
        )
        rates.annotate(
            f"{rate:.1%}",
            (max(high, *method.win_rates), place),
            (6, 0),
            textcoords="offset points",
            va="center",
        )
        homes = np.sort([result.cards_home for run in method.reports for result in run._results])
        reached = 1 - np.searchsorted(homes, cards) / len(homes)
        progress.step(cards, reached, "--" if method.sees_stock else "-", color=colour)

    labels = [each._label + " (unfinished)" * (not each.reports[0].complete) for each in methods]
    rates.set_yticks(range(len(methods)), labels, parse_math=False)
    rates.set(xlabel="games won, with 95% interval", ylim=(len(methods) - 0.4, -0.6))
    rates.set_xlim(0, 1.18 * max(max(each.interval[1], *each.win_rates) for each in methods))
    rates.set_xticks([tick for tick in rates.get_xticks() if tick <= min(1, rates.get_xlim()[1])])
    rates.xaxis.set_major_formatter(PercentFormatter(1))
    progress.set(xlabel="cards home", ylabel="games that got this far", ylim=(0, 1.02))
    progress.yaxis.set_major_formatter(PercentFormatter(1))
    progress.grid(alpha=0.3)
    for axes in (rates, progress):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def save_figure(figure: "Figure", path: PathLike) -> None:
    kind = check_plot_path(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=kind, dpi=150)

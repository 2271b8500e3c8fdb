"""Matplotlib figures made without pyplot, which open no window and show once in a notebook."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import SolitaireError
from solitaire_env.support.extras import require_extra
from solitaire_env.support.files import PathLike, atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    require_extra("plots", "matplotlib")
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            out = io.BytesIO()
            self.savefig(out, format="png")
            return out.getvalue()

    return NotebookFigure(figsize=(width, height), layout="constrained")


def check_plot_path(path: PathLike) -> str:
    """The picture's format, from the file's ending."""
    require_extra("plots", "matplotlib")
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise SolitaireError(f"plots are saved as .png, .svg or .pdf, and {path} is none of them")
    return kind


def save_figure(figure: "Figure", path: PathLike) -> None:
    figure.savefig(picture := io.BytesIO(), format=check_plot_path(path), dpi=150)
    with atomic_write(path) as file:
        file.write(picture.getvalue())


def history_figure(history: Mapping[str, NDArray[Any]], x: str) -> "Figure":
    """One run's win rate and cards home, against its column `x`."""

    def known(y: str) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = ~np.isnan(history[y])
        return history[x][rows], history[y][rows]

    figure = new_figure(10, 3.6)
    from matplotlib.ticker import EngFormatter, PercentFormatter

    rates, cards = figure.subplots(1, 2)
    rates.plot(*known("win_rate"), alpha=0.7, label="training games, sampled moves")
    rates.plot(*known("validation_win_rate"), "o-", label="validation deals")
    rates.set(ylabel="games won", ylim=(0, None))
    rates.yaxis.set_major_formatter(PercentFormatter(1))
    rates.legend(frameon=False)
    cards.plot(*known("cards_home"), alpha=0.7)
    cards.set(ylabel="mean cards home", ylim=(0, None))
    for axes in (rates, cards):
        axes.set(xlabel=x, xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure

"""A run's learning curve."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import FormatError
from solitaire_env.support.files import error_context, read_text, write_text

from ..figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ("steps", "seconds", "games", "win_rate", "cards_home", "validation_win_rate")
_MAX_BYTES = 200_000_000


class History(dict[str, NDArray[np.float64]]):
    """The columns of progress.csv, as `pandas.DataFrame` takes them. An empty cell is NaN."""

    def plot(self, x: str = "steps") -> "Figure":
        """Win rate and cards home against `steps`, `seconds` or `games`."""
        figure = new_figure(10, 3.6)
        from matplotlib.ticker import EngFormatter, PercentFormatter

        rates, cards = figure.subplots(1, 2)
        rates.plot(*self._known(x, "win_rate"), alpha=0.7, label="training games, sampled moves")
        rates.plot(*self._known(x, "validation_win_rate"), "o-", label="validation deals")
        rates.set(ylabel="games won", ylim=(0, None))
        rates.yaxis.set_major_formatter(PercentFormatter(1))
        rates.legend(frameon=False)
        cards.plot(*self._known(x, "cards_home"), alpha=0.7)
        cards.set(ylabel="mean cards home", ylim=(0, None))
        for axes in (rates, cards):
            axes.set(xlabel=x, xlim=(0, None))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(alpha=0.3)
            axes.spines[["top", "right"]].set_visible(False)
        return figure

    def _known(self, x: str, y: str) -> tuple[NDArray[Any], NDArray[Any]]:
        known = ~np.isnan(self[y])
        return self[x][known], self[y][known]


def write_history(path: Path, rows: Iterable[Mapping[str, float]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, text.getvalue())


def read_history(path: Path) -> History:
    """Also reads the file as a spreadsheet saves it, with semicolons and decimal commas."""
    lines = read_text(path, _MAX_BYTES).splitlines() if path.exists() else []
    separator = next((mark for mark in ";\t" if lines and mark in lines[0]), ",")
    with error_context(path):
        try:
            rows = list(csv.DictReader(lines, delimiter=separator))
            return History(
                (name, np.array([float((row[name] or "nan").replace(",", ".")) for row in rows]))
                for name in COLUMNS
            )
        except (KeyError, ValueError, csv.Error) as error:
            raise FormatError(f"not a run's progress, or damaged ({error!r})") from None

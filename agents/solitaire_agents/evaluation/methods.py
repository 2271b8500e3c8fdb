"""A way of making players, judged by several of them: the runs of one recipe over seeds."""

import dataclasses
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .report import REPORT_FORMAT, Report
from .statistics import method_interval
from .text import labelled


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Method:
    """The results of several runs of one method on the same deals."""

    #: The key that `compare` was given.
    name: str
    #: A report for each run.
    reports: list[Report]

    @property
    def win_rates(self) -> list[float]:
        """The win rate of each run."""
        return [report.win_rate for report in self.reports]

    @property
    def win_rate(self) -> float:
        """The mean of the runs' win rates."""
        return sum(self.win_rates) / len(self.reports)

    @functools.cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the win rate to expect from a new seed on new deals.

        One run says nothing of other seeds, so its interval is its report's.
        """
        return method_interval(self._wins) if self.reports[1:] else self.reports[0].interval

    @property
    def sees_stock(self) -> bool:
        """Whether any of its players is shown the stock's order."""
        return any(report.sees_stock for report in self.reports)

    def to_dict(self) -> dict[str, Any]:
        """The summary, as JSON values."""
        return {
            "format": REPORT_FORMAT,
            "method": self.name,
            "agents": [report.agent for report in self.reports],
            "sees_stock": self.sees_stock,
            "win_rates": self.win_rates,
            "win_rate": self.win_rate,
            "interval": list(self.interval),
        }

    @property
    def _label(self) -> str:
        return labelled(self.name, self.sees_stock)

    @functools.cached_property
    def _wins(self) -> NDArray[np.bool_]:
        """A row for each run, and a column for each deal, lowest first."""
        return np.array([[r.won for r in sorted(report._results)] for report in self.reports])

    def __repr__(self) -> str:
        return f"<Method {self._label}: {len(self.reports)} runs won {self.win_rate:.1%}>"

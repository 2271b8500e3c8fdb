"""Several players, or several methods, on the same deals."""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import SolitaireError, __version__
from solitaire_env.deals import DealsLike
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief
from solitaire_env.support.files import PathLike

from ..figures import save_figure
from ..loading import Networks
from ..storage.results import rows_format, write_entries
from .lineup import Lineup
from .options import DEFAULT_DEALS, Options
from .plots import draw_comparison
from .report import REPORT_FORMAT, Report, json_values
from .statistics import method_difference, method_interval, paired_difference
from .text import describe, identical_runs_note, labelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(
    rules: RulesLike,
    players: Sequence[Any] | Mapping[str, Any],
    deals: DealsLike = DEFAULT_DEALS,
    *,
    network: Networks = None,
    **options: Any,
) -> "Comparison":
    """Evaluate a list of players, or a dict of them by name, with the options of `evaluate`.

    A list in the dict is a method: the runs that one recipe gave with different seeds. The result's
    `methods` and `pair` then allow for the luck of both the seeds and the deals.
    """
    if isinstance(players, str) or not isinstance(players, Sequence | Mapping) or not players:
        raise SolitaireError(f"players must be a list or a dict of players, not {brief(players)}")
    if unknown := options.keys() - {field.name for field in dataclasses.fields(Options)}:
        raise TypeError(f"compare() has no option {min(unknown)!r}: it takes those of evaluate()")
    entries = players.items() if isinstance(players, Mapping) else [(None, p) for p in players]
    lineup = Lineup(entries, deals, Options(as_rules(rules), **options), network)
    comparison = Comparison(lineup.play(), lineup.groups)
    warn_of_identical_runs(comparison)
    return comparison


def warn_of_identical_runs(comparison: "Comparison") -> None:
    for method in comparison.methods.values():
        if method.distinct_runs < len(method.reports):
            warnings.warn(identical_runs_note(method), stacklevel=3)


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
        """The 95% interval of the method's mean win rate, over all seeds and all deals.

        A single new seed can fall well outside it. With one run, it is that run's own interval.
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
            "version": __version__,
            "method": self.name,
            "agents": [report.agent for report in self.reports],
            **json_values(self, "distinct_runs", "sees_stock", "win_rates", "win_rate", "interval"),
        }

    @property
    def label(self) -> str:
        """Its name as it is printed, which says if it sees the stock."""
        return labelled(self.name, self.sees_stock)

    @functools.cached_property
    def distinct_runs(self) -> int:
        """How many of its runs differ from one another on some deal."""
        return len({frozenset(game.outcome for game in run.results) for run in self.reports})

    @functools.cached_property
    def _wins(self) -> NDArray[np.bool_]:
        """A row for each run, and a column for each deal, lowest first."""
        return np.array([[r.won for r in sorted(report.results)] for report in self.reports])

    def __repr__(self) -> str:
        return f"<Method {self.label}: {len(self.reports)} runs won {self.win_rate:.1%}>"


@dataclasses.dataclass(frozen=True)
class Pair:
    """The results of two players, or of two methods, on the same deals."""

    #: The name of the one whose lead is measured.
    first: str
    #: The name of the other.
    second: str
    #: How many deals each played.
    games: int
    #: Deals that the first won and the second did not; for methods, won in more of its runs.
    only_first: int
    #: The same for the second.
    only_second: int
    #: The first's win rate less the second's.
    difference: float
    #: The 95% interval of the difference; for methods, over seeds and deals.
    interval: tuple[float, float]
    #: Two-sided: of the exact McNemar test, or for methods, of the resampling behind `interval`.
    p_value: float


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. Printing it gives the tables."""

    #: Each player's report, by name.
    reports: dict[str, Report]

    #: The names of each method's players. It is empty if `compare` was given no list of runs.
    groups: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def methods(self) -> dict[str, Method]:
        """Each method by name, leaving out those that stopped early. A lone player is one too."""
        methods = map(self._method, self.groups or self.reports)
        return {m.name: m for m in methods if all(report.complete for report in m.reports)}

    @functools.cached_property
    def pairs(self) -> list[Pair]:
        """Each of `methods` against each earlier one."""
        return [self.pair(later, first) for first, later in itertools.combinations(self.methods, 2)]

    def pair(self, first: str, second: str) -> Pair:
        """Two players or methods by name. The difference is the first's rate less the second's."""
        one, other = (self.methods.get(name) or self._method(name) for name in (first, second))
        reports = one.reports + other.reports
        if len({bool(report.puzzles) for report in reports}) > 1:
            raise SolitaireError(f"{first} and {second} mix puzzles with whole games")
        played = {(report.rules, frozenset(r.deal for r in report.results)) for report in reports}
        if len(played) > 1 or not (games := reports[0].games):
            raise SolitaireError(f"{first} and {second} did not play the same deals")
        leads = one._wins.mean(axis=0) - other._wins.mean(axis=0)
        ahead, behind = int((leads > 0).sum()), int((leads < 0).sum())
        if len(reports) == 2:
            interval, p = paired_difference(ahead, behind, games)
        else:
            interval, p = method_difference(one._wins, other._wins)
        return Pair(first, second, games, ahead, behind, float(leads.mean()), interval, p)

    def _method(self, name: str) -> Method:
        if name not in self.groups and name not in self.reports:
            known = ", ".join(self.groups or self.reports)
            raise SolitaireError(f"no player is named {brief(name)}; they are {known}")
        return Method(name, [self.reports[player] for player in self.groups.get(name, [name])])

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Every player's rows, one player after another, with their `method` if there are any."""
        of = {player: {"method": name} for name, each in self.groups.items() for player in each}
        return [
            row | of.get(name, {}) for name, report in self.reports.items() for row in report.rows
        ]

    def save(self, path: PathLike) -> None:
        """Write the rows to a .csv, .json or .jsonl file."""
        write_entries(path, self.rows, rows_format(path))

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Win rates with their intervals, and how far games got. Needs the `plots` extra."""
        methods = list(self.methods.values())
        if not all(report.complete for report in self.reports.values()):
            methods = [Method(name, [r]) for name, r in self.reports.items() if r.games]
        figure = draw_comparison(methods)
        if path is not None:
            save_figure(figure, path)
        return figure

    def __str__(self) -> str:
        methods = list(self.methods.values()) if self.groups else []
        return describe(list(self.reports.values()), self.pairs, methods)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(report.label for report in self.reports.values())}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

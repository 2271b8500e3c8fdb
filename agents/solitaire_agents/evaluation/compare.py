"""Several players, or several methods, on the same deals."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from solitaire_env import SolitaireError
from solitaire_env.deals import DealsLike
from solitaire_env.rules import RulesLike
from solitaire_env.support.checks import brief
from solitaire_env.support.files import PathLike

from .defaults import DEALS
from .evaluate import EvalSettings, Evaluation
from .failures import PlayerError
from .methods import Method
from .named_player import NamedPlayer, name_player, named_apart
from .plot import draw, save_figure
from .report import Report
from .rows import save_rows
from .statistics import mcnemar_p_value, method_difference, paired_interval
from .text import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(
    rules: RulesLike,
    players: Sequence[Any] | Mapping[str, Any],
    deals: DealsLike = DEALS,
    *,
    observation: str = "flat",
    **options: Any,
) -> "Comparison":
    """Evaluate a list of players, or a dict of them by name, with the options of `evaluate`.

    A list in the dict is a method: the runs that one recipe gave with different seeds. The result's
    `methods` and `pair` then allow for the luck of both the seeds and the deals.
    """
    if isinstance(players, str) or not isinstance(players, Sequence | Mapping) or not players:
        raise SolitaireError(f"players must be a list or a dict of players, not {brief(players)}")
    settings = EvalSettings.checked(rules, deals, **options)
    entries: list[tuple[str | None, Any]]
    if isinstance(players, Mapping):
        entries = [(str(name), given) for name, given in players.items()]
    else:
        entries = [(None, given) for given in players]
    named_players, groups = line_up(entries, observation)
    reports: dict[str, Report] = {}
    for evaluation in [Evaluation(settings, named) for named in named_players]:
        try:
            evaluation.run()
        except PlayerError as error:
            error.reports = reports | error.reports
            raise
        reports[evaluation.name] = evaluation.report()
    return Comparison(reports, groups)


def line_up(
    entries: Sequence[tuple[str | None, Any]], observation: str
) -> tuple[list[NamedPlayer], dict[str, list[str]]]:
    """The players of (name, player or list of them), and `Comparison.groups` for them."""
    players, methods = [], list[str | None]()
    for name, given in entries:
        if not isinstance(given, list | tuple):
            players.append(name_player(given, observation, name))
            methods.append(None)
            continue
        if name is None or not given:
            raise SolitaireError("a method needs a name and runs: {'mine': [run0, run1, run2]}")
        for run in given:
            named = name_player(run, observation)
            players.append(dataclasses.replace(named, name=f"{name}: {named.name}"))
            methods.append(name)
    players = named_apart(players)
    groups: dict[str, list[str]] = {}
    if any(method is not None for method in methods):
        for method, named in zip(methods, players, strict=True):
            if method is None and named.name in methods:
                raise SolitaireError(f"{named.name} is the name of both a player and a method")
            groups.setdefault(named.name if method is None else method, []).append(named.name)
    return players, groups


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
        played = {(report.rules, frozenset(r.deal for r in report._results)) for report in reports}
        if len(played) > 1 or not (games := reports[0].games):
            raise SolitaireError(f"{first} and {second} did not play the same deals")
        leads = one._wins.mean(axis=0) - other._wins.mean(axis=0)
        ahead, behind = int((leads > 0).sum()), int((leads < 0).sum())
        if len(reports) == 2:
            interval, p = paired_interval(ahead, behind, games), mcnemar_p_value(ahead, behind)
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
        save_rows(path, self.rows)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Win rates with their intervals, and how far games got. Needs the `plots` extra."""
        if all(report.complete for report in self.reports.values()):
            figure = draw(list(self.methods.values()))
        else:
            figure = draw([Method(name, [r]) for name, r in self.reports.items() if r.games])
        if path is not None:
            save_figure(figure, path)
        return figure

    def __str__(self) -> str:
        first = next(iter(self.reports.values()))
        reports = [report.to_dict() for report in self.reports.values()]
        methods = [method.to_dict() for method in self.methods.values() if self.groups]
        return describe(
            first.rules, first._deals, reports, [vars(pair) for pair in self.pairs], methods
        )

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(report._label for report in self.reports.values())}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

"""Several players on the same deals."""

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
from .named_player import name_player, named_apart
from .plot import draw, save_figure
from .report import Report
from .rows import save_rows
from .statistics import mcnemar_p_value, paired_interval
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
    """Evaluate a list of players, or a dict of them by name, with the options of `evaluate`."""
    if isinstance(players, str) or not isinstance(players, Sequence | Mapping) or not players:
        raise SolitaireError(f"players must be a list or a dict of players, not {brief(players)}")
    settings = EvalSettings.checked(rules, deals, **options)
    if isinstance(players, Mapping):
        named_players = [
            name_player(player, observation, str(name)) for name, player in players.items()
        ]
    else:
        named_players = [name_player(player, observation) for player in players]
    reports: dict[str, Report] = {}
    for named in named_apart(named_players):
        evaluation = Evaluation(settings, named)
        try:
            evaluation.run()
        except PlayerError as error:
            error.reports = reports | error.reports
            raise
        reports[named.name] = evaluation.report()
    return Comparison(reports)


@dataclasses.dataclass(frozen=True)
class Pair:
    """Two players' results on the same deals."""

    first: str
    second: str
    games: int
    #: Deals that one won and the other did not.
    only_first: int
    only_second: int
    #: The first's win rate less the second's, and its 95% interval.
    difference: float
    interval: tuple[float, float]
    #: Of the exact two-sided McNemar test.
    p_value: float


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. Printing it gives the tables."""

    #: Each player's report, by name.
    reports: dict[str, Report]

    @functools.cached_property
    def pairs(self) -> list[Pair]:
        """Each player against each earlier one, leaving out those that stopped early."""
        names = [name for name, report in self.reports.items() if report.complete]
        return [self.pair(later, earlier) for earlier, later in itertools.combinations(names, 2)]

    def pair(self, first: str, second: str) -> Pair:
        """Two players by name. The difference is the first's win rate less the second's."""
        for name in (first, second):
            if name not in self.reports:
                known = ", ".join(self.reports)
                raise SolitaireError(f"no player is named {brief(name)}; they are {known}")
        one, other = self.reports[first], self.reports[second]
        ours, theirs = ({r.deal: r.won for r in report._results} for report in (one, other))
        if one.rules != other.rules or ours.keys() != theirs.keys() or not ours:
            raise SolitaireError(f"{first} and {second} did not play the same deals")
        only_first = sum(won and not theirs[deal] for deal, won in ours.items())
        only_second = only_first + other.wins - one.wins
        return Pair(
            first,
            second,
            one.games,
            only_first,
            only_second,
            (only_first - only_second) / one.games,
            paired_interval(only_first, only_second, one.games),
            mcnemar_p_value(only_first, only_second),
        )

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Every player's rows, one player after another."""
        return [row for report in self.reports.values() for row in report.rows]

    def save(self, path: PathLike) -> None:
        """Write the rows to a .csv, .json or .jsonl file."""
        save_rows(path, self.rows)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Win rates with their intervals, and how far games got. Needs the `plots` extra."""
        figure = draw([report for report in self.reports.values() if report.games])
        if path is not None:
            save_figure(figure, path)
        return figure

    def __str__(self) -> str:
        first = next(iter(self.reports.values()))
        reports = [report.to_dict() for report in self.reports.values()]
        return describe(first.rules, first._deals, reports, [vars(pair) for pair in self.pairs])

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(report._label for report in self.reports.values())}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

"""The picture of a comparison, and learning curves."""

import json
import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules, SolitaireError
from solitaire_env.rules import as_rules
from solitaire_env.support.checks import brief, one_of
from solitaire_env.support.files import PathLike

from ..figures import check_plot_path, new_figure, save_figure
from ..storage.migrations import without_seeds
from ..storage.runs import Run
from .text import deals_title, numbered_apart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curve: TypeAlias = tuple[NDArray[Any], NDArray[Any]]

_X_LABELS = {"steps": "steps", "seconds": "seconds of training", "games": "training games"}
_Y_LABELS = {
    "win_rate": "games won",
    "validation_win_rate": "validation deals won",
    "cards_home": "mean cards home",
}
_PANELS_A_ROW = 3
_POINTS = 200


def draw_comparison(methods: Sequence[Any]) -> "Figure":
    """A bar and a curve for each `Method`. A bar has a dot for each run."""
    first = methods[0].reports[0]
    figure = new_figure(10, max(3.4, 1.4 + 0.45 * len(methods)))
    from matplotlib.ticker import PercentFormatter

    rates, progress = figure.subplots(1, 2)
    figure.suptitle(deals_title(first.rules, first.deals) + (", puzzles" if first.puzzles else ""))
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
        line = "--" if method.sees_stock else "-"
        if first.puzzles:
            shares = [[part.win_rate for part in run.tiers.values()] for run in method.reports]
            progress.plot(list(first.tiers), np.mean(shares, axis=0), f"o{line}", color=colour)
        else:
            homes = np.sort([result.cards_home for run in method.reports for result in run.results])
            progress.step(cards, 1 - np.searchsorted(homes, cards) / len(homes), line, color=colour)

    labels = [each.label + " (unfinished)" * (not each.reports[0].complete) for each in methods]
    rates.set_yticks(range(len(methods)), labels, parse_math=False)
    rates.set(xlabel="games won, with 95% interval", ylim=(len(methods) - 0.4, -0.6))
    rates.set_xlim(0, 1.18 * max(max(each.interval[1], *each.win_rates) for each in methods))
    rates.locator_params("x", nbins=5, steps=[1, 2, 5, 10])  # few enough for their labels to fit
    rates.set_xticks([tick for tick in rates.get_xticks() if tick <= min(1, rates.get_xlim()[1])])
    rates.xaxis.set_major_formatter(PercentFormatter(1))
    progress.set(xlabel="cards home", ylabel="games that got this far", ylim=(0, 1.02))
    if first.puzzles:
        rates.set_xlabel("puzzles solved, with 95% interval")
        progress.set(xlabel="tier", ylabel="puzzles solved")
    progress.yaxis.set_major_formatter(PercentFormatter(1))
    progress.grid(alpha=0.3)
    for axes in (rates, progress):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def plot_runs(
    runs: Mapping[str, PathLike | Iterable[PathLike]] | Iterable[PathLike] | PathLike,
    path: PathLike | None = None,
    *,
    x: str = "steps",
    y: str = "win_rate",
) -> "Figure":
    """Draw learning curves: each method's mean, in a band from its worst run to its best.

    `runs` maps each method's name to its runs, as `Run`s or folders. Given a plain list, runs that
    differ only in their seed form a method, named for what sets it apart. Each game gets a panel.

    `x` is "steps", "seconds" or "games". `y` is "win_rate" (of training games, with circles for the
    validation deals), "validation_win_rate" or "cards_home". A run that is too short to measure
    its training games has a dashed line through its circles. Given a `path`, the figure is saved
    as .png, .svg or .pdf. Needs the `plots` extra.
    """
    one_of("x", x, _X_LABELS)
    one_of("y", y, _Y_LABELS)
    if path is not None:
        check_plot_path(path)
    if isinstance(runs, Mapping) and runs:
        methods = {str(name): _as_runs(given, f"{name}'s runs") for name, given in runs.items()}
    else:
        methods = _by_settings(_as_runs(runs, "runs"))
    games = list(dict.fromkeys(_rules(run) for each in methods.values() for run in each))

    columns = min(len(games), _PANELS_A_ROW)
    rows = -(-len(games) // columns)
    figure = new_figure(max(7, 5.2 * columns), 4 * rows)
    for number, rules in enumerate(games, 1):
        axes = figure.add_subplot(rows, columns, number)
        legend = {}
        for place, (name, each) in enumerate(methods.items()):
            if here := [run for run in each if _rules(run) == rules]:
                seeds = len({run.settings.get("seed") for run in here})
                copies = f", {seeds} distinct seed{'s' * (seeds > 1)}" * (seeds < len(here))
                label = f"{name} ({len(here)} runs{copies})" if here[1:] else name
                legend[label] = _draw_method(axes, here, x, y, f"C{place % 10}")
        _finish_panel(axes, rules, legend, x, y)
    if path is not None:
        save_figure(figure, path)
    return figure


def _as_runs(given: Any, what: str) -> list[Run]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    each = list(given) if many else [given]
    if not each or not all(isinstance(run, str | os.PathLike) for run in each):
        raise SolitaireError(f"{what} must be one or more runs or their folders, not {brief(each)}")
    return [Run(run) for run in each]


def _rules(run: Run) -> Rules:
    return as_rules(run.settings.get("rules"))


def _by_settings(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the runs that differ only in their seed. Games have panels, so may share a name."""
    methods: dict[str, list[Run]] = {}
    for rules in dict.fromkeys(map(_rules, runs)):
        groups: dict[str, list[Run]] = {}
        for run in (run for run in runs if _rules(run) == rules):
            groups.setdefault(json.dumps(_choices(run), sort_keys=True), []).append(run)
        choices = [_choices(group[0]) for group in groups.values()]
        names = numbered_apart(_method_name(own, choices) for own in choices)
        for name, group in zip(names, groups.values(), strict=True):
            methods.setdefault(name, []).extend(group)
    return methods


def _choices(run: Run) -> dict[str, Any]:
    """All of a run's settings but its game and its seeds, in one flat dict."""
    return {key: value for key, value in _flat(run.settings).items() if key != "rules"}


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    flat = settings | settings.get("hyperparameters", {}) | settings.get("versions", {})
    if network := settings.get("network"):
        flat |= {"policy": network["class"], "code": network.get("checksum")}
        flat |= {f"{name} ": value for name, value in network["kwargs"].items()}  # apart from ours
    if algorithm := settings.get("algorithm"):
        flat["policy"] = f"{algorithm['class']} on {flat['policy']}"
        flat["code"] = (flat.get("code"), algorithm.get("checksum"))
    if isinstance(after := settings.get("after"), dict):  # the run that made its first weights
        flat["after"] = " ".join(_assignment(*item) for item in _flat(after).items())
    elif after:
        flat["after"] = without_seeds(after)
    left_out = ("format", "seed", "command", "network", "algorithm", "hyperparameters", "versions")
    return {key: value for key, value in flat.items() if key not in left_out and value is not None}


def _assignment(key: str, value: Any) -> str:
    return f"{key.strip()}={value}"


def _method_name(own: dict[str, Any], methods: Sequence[dict[str, Any]]) -> str:
    """Its policy or its network, and what sets it apart from the other methods that have it."""
    peers = [other for other in methods if other.get("policy") == own.get("policy")]
    parts = [str(own.get("policy"))]
    for key, value in own.items():
        if key != "code" and (others := [p.get(key) for p in peers if p.get(key) != value]):
            text = _assignment(key, value)
            if key == "after":
                shared = set.intersection(*(set(str(other).split()) for other in others))
                words = [word for word in value.split() if word not in shared]
                text = f"after {' '.join(words)}" if all(others) and words else "warm start"
            parts.append(text if len(text) <= 40 else f"{text[:37]}...")
    return ", ".join(parts)


def _draw_method(axes: "Axes", runs: Sequence[Run], x: str, y: str, colour: str) -> Any:
    """Returns the line for the legend."""
    histories = [run.history for run in runs]

    def curves(column: str) -> list[Curve]:
        known = [(history, ~np.isnan(history[column])) for history in histories]
        return [(history[x][rows], history[column][rows]) for history, rows in known if rows.any()]

    lines = curves(y)
    dots = curves("validation_win_rate") if y == "win_rate" else []
    if not lines and not dots:
        raise SolitaireError(f"{runs[0].path} has recorded no {y} yet")
    # A short run finishes too few training games for a line, so its line joins its validations.
    is_short = bool(dots) and sum(len(along) > 2 for along, _ in lines) < len(runs)
    lines = dots if is_short else lines
    places, values = _aligned(lines)
    # A line through a single point would not show.
    marker = "." if len(places) < 5 else ""
    [line] = axes.plot(
        places, np.nanmean(values, axis=0), "--" if is_short else "-", color=colour, marker=marker
    )
    if lines[1:]:
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        axes.fill_between(places, low, high, color=colour, alpha=0.2, linewidth=0)
    for dot in dots:
        axes.plot(*dot, "o", color=colour, markersize=4, fillstyle="none", clip_on=False)
    return line


def _aligned(curves: Sequence[Curve]) -> Curve:
    """Common places, and a row of values for each curve, with NaN outside its own span."""
    places = np.unique(np.concatenate([along for along, _ in curves]))
    # Runs limited by time end a little apart, and the mean would jump as each one dropped out.
    first, last = max(along[0] for along, _ in curves), min(along[-1] for along, _ in curves)
    if first < last and last >= 0.8 * places[-1]:
        places = places[(first <= places) & (places <= last)]
    places = places[np.unique(np.linspace(0, len(places) - 1, _POINTS).astype(int))]
    return places, np.array([np.interp(places, *curve, np.nan, np.nan) for curve in curves])


def _finish_panel(axes: "Axes", rules: Rules, legend: dict[str, Any], x: str, y: str) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.ticker import EngFormatter, PercentFormatter

    if any(line.get_marker() == "o" for line in axes.lines):
        legend["validation deals"] = Line2D(
            [], [], color="0.3", marker="o", ls="", fillstyle="none"
        )
    axes.set_title("\n".join(textwrap.wrap(str(rules), 48)), fontsize="medium")
    axes.set(xlabel=_X_LABELS[x], ylabel=_Y_LABELS[y], xlim=(0, None), ylim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if y != "cards_home":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    # Given as labels, names that begin with an underscore would be dropped by Matplotlib 3.8.
    box = axes.legend(legend.values(), [""] * len(legend), frameon=False, fontsize="small")
    for text, name in zip(box.get_texts(), legend, strict=True):
        text.set(text=name, parse_math=False)

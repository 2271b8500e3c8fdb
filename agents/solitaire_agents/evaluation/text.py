"""Reports and comparisons as plain text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

if TYPE_CHECKING:
    from .compare import Pair
    from .report import Report


def describe(reports: Sequence["Report"], pairs: Sequence["Pair"] = ()) -> str:
    """Reports of the same deals side by side, and the differences between them."""
    parts = [heading(reports[0])]
    played = [report for report in reports if report.games]
    if played:
        parts += [_scores(played), _endings(played)]
    if pairs:
        parts.append(_differences(pairs, {report.agent: report._label for report in reports}))
    parts += [_review(report) for report in played if report._reviewed]
    parts += [
        f"{report._label} stopped after {report.games:,} of {len(report._deals):,} games."
        + " Short games finish first, so its figures may be biased." * bool(report.games)
        for report in reports
        if not report.complete
    ]
    return "\n\n".join(parts)


def labelled(name: str, sees_stock: bool) -> str:
    """A player's name as it is printed beside a score."""
    return f"{name} (sees the stock)" if sees_stock else name


def heading(report: "Report") -> str:
    deals = f"deals {report._span}" if report._span else f"{len(report._deals):,} listed deals"
    return f"{report.rules}, {deals}"


def percent_span(low: float, high: float) -> str:
    return f"{100 * low:.1f}-{high:.1%}"


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def _scores(reports: Sequence["Report"]) -> str:
    columns = {
        "agent": [report._label for report in reports],
        "wins": [f"{report.wins:,}/{report.games:,}" for report in reports],
        "win rate": [f"{report.win_rate:.1%}" for report in reports],
        "95% interval": [percent_span(*report.interval) for report in reports],
        "of winnable": [_share(report.share_of_winnable) for report in reports],
        "cards home": [f"{report.mean_cards_home:.1f}" for report in reports],
    }
    if not any(columns["of winnable"]):
        del columns["of winnable"]
    return _table(columns)


def _share(bounds: tuple[float, float] | None) -> str:
    if bounds is None:
        return ""
    return f"{bounds[0]:.1%}" if bounds[0] == bounds[1] else percent_span(*bounds)


def _endings(reports: Sequence["Report"]) -> str:
    ends = [report.ends for report in reports]
    return _table(
        {
            "agent": [report._label for report in reports],
            **{end: [f"{counts[end]:,}" for counts in ends] for end in ends[0] if end != "won"},
            "illegal actions": [f"{report.illegal_actions:,}" for report in reports],
            "CPU a game": [duration(report.seconds_per_game) for report in reports],
        }
    )


def _differences(pairs: Sequence["Pair"], labels: Mapping[str, str]) -> str:
    return _table(
        {
            "paired, in points": [f"{labels[p.first]} - {labels[p.second]}" for p in pairs],
            "difference": [f"{100 * p.difference:+.1f}" for p in pairs],
            "95% interval": [
                f"{100 * p.interval[0]:+.1f} to {100 * p.interval[1]:+.1f}" for p in pairs
            ],
            "won alone": [f"{p.only_first:,} : {p.only_second:,}" for p in pairs],
            "McNemar p": [f"{p.p_value:.2g}" if p.p_value > 1e-99 else "<1e-99" for p in pairs],
        }
    )


def _review(report: "Report") -> str:
    counts = []
    for finding, games in report.findings.items():
        counts.append((finding, games))
        if finding == "mistake":
            counts += [(f"  {cause}", times) for cause, times in report.mistakes.items()]
    table = _table(
        {
            f"review of {report._label}": [name for name, _ in counts],
            "games": [f"{games:,}" for _, games in counts],
            "share": [f"{games / report.games:.1%}" for _, games in counts],
        }
    )
    return table + "\nThis is hindsight: the solver saw the stock." * report._hindsight


def _table(columns: Mapping[str, Sequence[str]]) -> str:
    """Names to the left and figures to the right. Nothing is wrapped or cut, as Rich would."""
    padded: list[list[str]] = []
    for title, cells in columns.items():
        width = max(map(cell_len, (title, *cells)))
        gaps = [(cell, " " * (width - cell_len(cell))) for cell in (title, *cells)]
        padded.append([gap + cell if padded else cell + gap for cell, gap in gaps])
    return "\n".join("  ".join(line) for line in zip(*padded, strict=True))

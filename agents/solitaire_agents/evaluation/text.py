"""Reports and comparisons as plain text."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from rich.cells import cell_len

from solitaire_env import Rules

# A `Report`, a `Method` or a `Pair`. Their modules import this one.
Figures: TypeAlias = Any


def describe(
    reports: Sequence[Figures], pairs: Sequence[Figures] = (), methods: Sequence[Figures] = ()
) -> str:
    """Reports of the same deals side by side, their methods, and the differences between them."""
    first, played = reports[0], [report for report in reports if report.games]
    puzzles = f", which give {len(first.puzzles):,} puzzles" if first.puzzles else ""
    parts = [deals_title(first.rules, first.deals) + puzzles]
    if played:
        parts.append(_scores(played, "agent"))
        parts += [
            _scores([r.tiers[tier] for r in played], f"{tier} puzzles") for tier in first.tiers
        ]
        parts.append(_endings(played))
    parts += [_masked_actions(report) for report in played if report.illegal_actions]
    parts += [_replies(report) for report in played if report.prompt_version]
    if methods:
        parts.append(_methods(methods))
        parts += [identical_runs_note(m) for m in methods if m.distinct_runs < len(m.reports)]
    if pairs:
        labels = {r.agent: r.label for r in reports} | {m.name: m.label for m in methods}
        parts.append(_differences(pairs, labels, of_methods=bool(methods)))
    parts += [_review(report) for report in played if report.results[0].review]
    parts += [_unfinished(report) for report in reports if not report.complete]
    return "\n\n".join(parts)


def labelled(name: str, sees_stock: bool) -> str:
    """A player's name as it is printed beside a score."""
    return f"{name} (sees the stock)" if sees_stock else name


def numbered_apart(names: Iterable[str]) -> list[str]:
    """The same names, with a number after each that is already taken."""
    taken: list[str] = []
    for name in names:
        choices = (f"{name} ({number})" if number > 1 else name for number in itertools.count(1))
        taken.append(next(choice for choice in choices if choice not in taken))
    return taken


def identical_runs_note(method: Figures) -> str:
    runs, distinct = len(method.reports), method.distinct_runs
    return (
        f"Some runs of {method.name} had identical results on every deal: {runs} runs, "
        f"{distinct} distinct.\nIf they are copies, its interval and p-values do not allow for "
        "other seeds.\nTrain each run with its own seed."
    )


def span_of(deals: Sequence[int]) -> str | None:
    """`A:B`, if that says which the deals are."""
    return f"{deals[0]}:{deals[-1] + 1}" if getattr(deals, "step", None) == 1 else None


def deals_title(rules: Rules, deals: Sequence[int]) -> str:
    span = span_of(deals)
    return f"{rules}, deals {span}" if span else f"{rules}, {len(deals):,} listed deals"


def percent_span(low: float, high: float) -> str:
    return f"{100 * low:.1f}-{high:.1%}"


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def _scores(reports: Sequence[Figures], title: str) -> str:
    columns = {
        title: [report.label for report in reports],
        "wins": [f"{report.wins:,}/{report.games:,}" for report in reports],
        "win rate": [f"{report.win_rate:.1%}" if report.games else "" for report in reports],
        "95% interval": [percent_span(*report.interval) for report in reports],
        "of winnable": [_share(report.share_of_winnable) for report in reports],
        "cards home": ["" if r.puzzles else f"{r.mean_cards_home:.1f}" for r in reports],
    }
    return _table({title: cells for title, cells in columns.items() if any(cells)})


def _share(bounds: Sequence[float] | None) -> str:
    if bounds is None:
        return ""
    low, high = (f"{bound:.1%}" for bound in bounds)
    return low if low == high else percent_span(*bounds)


def _endings(reports: Sequence[Figures]) -> str:
    ends = [report.ends for report in reports]
    hidden = ("won", "walled in", "step limit") if reports[0].puzzles else ("won",)
    columns = [end for end in max(ends, key=len) if end not in hidden]
    table = _table(
        {
            "agent": [report.label for report in reports],
            **{end: [f"{counts.get(end, 0):,}" for counts in ends] for end in columns},
            "illegal actions": [f"{report.illegal_actions:,}" for report in reports],
            "CPU a game": [duration(report.seconds_per_game) for report in reports],
        }
    )
    if not any(counts["walled in"] for counts in ends):
        return table
    usual = " Most lost games of Marie Rose end so." * (reports[0].rules.name == "marie-rose")
    return f"{table}\nWalled in: lost, as every legal move would repeat a position.{usual}"


def _masked_actions(report: Figures) -> str:
    return (
        f"{report.label} ignored the mask in {report.illegal_actions:,} steps. "
        "Such a step changes nothing,\nso a player may repeat it up to the step limit. Choose only "
        "actions whose mask is 1:\nin Stable-Baselines3, train with sb3-contrib's MaskablePPO."
    )


def _replies(report: Figures) -> str:
    invalid, unanswered = report.invalid_replies, report.unanswered_replies
    kinds = f" ({unanswered:,} with no answer, {invalid - unanswered:,} with an illegal move)"
    # Version 1 did not tell the two apart.
    return (
        f"{report.label} played from prompt version {report.prompt_version}.\n"
        f"Invalid replies: {invalid:,}{kinds * (report.prompt_version > 1)}. "
        f"Games forfeited: {report.ends['forfeit']:,}."
    )


def _methods(methods: Sequence[Figures]) -> str:
    table = _table(
        {
            "method": [method.label for method in methods],
            "runs": [str(len(method.reports)) for method in methods],
            "win rate": [f"{method.win_rate:.1%}" for method in methods],
            "95% interval": [percent_span(*method.interval) for method in methods],
            "worst run": [f"{min(method.win_rates):.1%}" for method in methods],
            "best run": [f"{max(method.win_rates):.1%}" for method in methods],
        }
    )
    note = "The intervals of methods and of their differences cover seeds and deals"
    if any(len(method.reports) == 1 for method in methods):
        note += ";\nfor a method with one run, deals alone"
    return f"{table}\n{note}."


def _differences(pairs: Sequence[Figures], labels: Mapping[str, str], *, of_methods: bool) -> str:
    split, test = ("deals ahead", "p") if of_methods else ("won alone", "McNemar p")
    intervals = [pair.interval for pair in pairs]
    return _table(
        {
            "paired, in points": [f"{labels[p.first]} - {labels[p.second]}" for p in pairs],
            "difference": [f"{100 * p.difference:+.1f}" for p in pairs],
            "95% interval": [f"{100 * low:+.1f} to {100 * high:+.1f}" for low, high in intervals],
            split: [f"{p.only_first:,} : {p.only_second:,}" for p in pairs],
            test: [f"{p.p_value:.2g}" if p.p_value > 1e-99 else "<1e-99" for p in pairs],
        }
    )


def _review(report: Figures) -> str:
    counts = []
    for finding, games in report.findings.items():
        counts.append((finding, games))
        if finding == "mistake":
            counts += [(f"  {cause}", times) for cause, times in report.mistakes.items()]
    table = _table(
        {
            f"review of {report.label}": [name for name, _ in counts],
            "games": [f"{games:,}" for _, games in counts],
            "share": [f"{games / report.games:.1%}" for _, games in counts],
        }
    )
    if any(review.hindsight for review in report.reviews.values()):
        table += "\nThis is hindsight: the solver saw the stock."
    return table


def _unfinished(report: Figures) -> str:
    wanted = len(report.puzzles or report.deals)
    bias = " Short games finish first, so its figures may be biased." if report.games else ""
    return f"{report.label} stopped after {report.games:,} of {wanted:,} games.{bias}"


def _table(columns: Mapping[str, Sequence[str]]) -> str:
    """Names to the left and figures to the right. Nothing is wrapped or cut, as Rich would."""
    padded: list[list[str]] = []
    for title, cells in columns.items():
        width = max(map(cell_len, (title, *cells)))
        gaps = [(cell, " " * (width - cell_len(cell))) for cell in (title, *cells)]
        padded.append([gap + cell if padded else cell + gap for cell, gap in gaps])
    return "\n".join("  ".join(line) for line in zip(*padded, strict=True))

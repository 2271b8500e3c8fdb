"""The players of one evaluation or comparison."""

import contextlib
import dataclasses
from collections.abc import Iterable
from typing import Any

from solitaire_env import SolitaireError, puzzles
from solitaire_env.deals import DealsLike

from ..jobs.chunks import distinct_deals
from ..loading import Networks
from .journal import Journal
from .options import Options
from .playing import Match
from .report import PlayerError, Report
from .text import numbered_apart


class Lineup:
    """A match for each player, from pairs of a name, or None, and a player or a list of runs."""

    def __init__(
        self,
        entries: Iterable[tuple[Any, Any]],
        deals: DealsLike,
        options: Options,
        network: Networks = None,
    ) -> None:
        self.matches: list[Match] = []
        numbers, names, methods, by_deal = distinct_deals(deals), [], [], {}
        if options.puzzles:
            found = puzzles(options.rules, numbers, progress=options.progress)
            if not (by_deal := {puzzle.deal: puzzle for puzzle in found}):
                raise SolitaireError(f"none of these deals gives a puzzle of {options.rules}")
        for name, given in entries:
            is_method = isinstance(given, list | tuple)
            if is_method and (name is None or not given):
                raise SolitaireError("a method needs a name and runs: {'mine': [run0, run1, run2]}")
            runs = [Match(r, numbers, options, network) for r in (given if is_method else [given])]
            if len({match.report.prompt_version for match in runs}) > 1:
                raise SolitaireError(f"the runs of {name} were not played from one prompt version")
            self.matches += runs
            for own in (match.report.agent for match in runs):
                names.append(f"{name}: {own}" if is_method else own if name is None else str(name))
                methods.append(str(name) if is_method else None)
        #: As `Comparison.groups`.
        self.groups: dict[str, list[str]] = {}
        for match, name, method in zip(self.matches, numbered_apart(names), methods, strict=True):
            if method is None and name in methods:
                raise SolitaireError(f"{name} is the name of both a player and a method")
            match.report = dataclasses.replace(match.report, agent=name, puzzles=by_deal)
            if any(methods):
                match.method = method or name
                self.groups.setdefault(match.method, []).append(name)
        self.reports = {match.report.agent: match.report for match in self.matches}
        self.journal = Journal(self.matches, options)

    @property
    def games(self) -> int:
        """How many have finished, those that were resumed included."""
        return sum(report.games for report in self.reports.values())

    def play(self) -> dict[str, Report]:
        with self.journal.writing():
            for match in self.matches:
                self.play_match(match)
        return self.reports

    def play_match(self, match: Match) -> None:
        """Play one player's missing games. However it stops, its report has those that finished."""
        try:
            with contextlib.closing(match.play()) as games:
                for _, game in games:
                    self.journal.add(match, game._replace(actions=()))
        except PlayerError as error:
            error.report = match.report
            error.reports = {n: r for n, r in self.reports.items() if r.games or r is match.report}
            raise

"""The players of one evaluation or comparison, their finished games, and the files they go to."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from solitaire_env import SolitaireError

from ..jobs.interrupts import uninterrupted
from ..loading import Networks
from .options import Options
from .playing import Match
from .report import PlayerError, Report, Result
from .resuming import Outputs
from .text import numbered_apart


class Lineup:
    """A match for each player, from pairs of a name and a player or a list of runs."""

    def __init__(
        self,
        entries: Sequence[tuple[str | None, Any]],
        deals: Sequence[int],
        options: Options,
        network: Networks = None,
    ) -> None:
        matches, names, methods = [], [], []
        for name, given in entries:
            is_method = isinstance(given, list | tuple)
            if is_method and (name is None or not given):
                raise SolitaireError("a method needs a name and runs: {'mine': [run0, run1, run2]}")
            for run in given if is_method else [given]:
                matches.append(match := Match(run, deals, options, network))
                names.append(f"{name}: {match.name}" if is_method else name or match.name)
                methods.append(name if is_method else None)
        self.matches: dict[str, Match] = {}
        #: As `Comparison.groups`.
        self.groups: dict[str, list[str]] = {}
        for match, name, method in zip(matches, numbered_apart(names), methods, strict=True):
            if method is None and name in methods:
                raise SolitaireError(f"{name} is the name of both a player and a method")
            match.name, self.matches[name] = name, match
            if any(methods):
                self.groups.setdefault(method or name, []).append(name)
        self._outputs = Outputs(matches, self.groups, options)
        self._results: dict[str, dict[int, Result]] = {name: {} for name in self.matches}

    @property
    def games(self) -> int:
        """How many have finished, those that were resumed included."""
        return sum(map(len, self._results.values()))

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the files for a run, and take from them the games that it resumes."""
        with self._outputs.writing() as self._results:
            yield

    def play(self, name: str) -> None:
        """Play one player's missing games. However it stops, `reports` has those that finished."""
        match, results = self.matches[name], self._results[name]
        try:
            with contextlib.closing(match.play(list(results.values()))) as games:
                for deal, game in games:
                    with uninterrupted() if self._outputs.files else contextlib.nullcontext():
                        results[deal] = game._replace(actions=())
                        self._outputs.add(match, game)
        except PlayerError as error:
            reports = self.reports()
            error.report = reports[name]
            error.reports = {key: r for key, r in reports.items() if r.games or key == name}
            raise

    def play_all(self) -> dict[str, Report]:
        with self.writing():
            for name in self.matches:
                self.play(name)
        return self.reports()

    def reports(self) -> dict[str, Report]:
        return {
            name: match.report(list(filter(None, map(self._results[name].get, match.deals))))
            for name, match in self.matches.items()
        }

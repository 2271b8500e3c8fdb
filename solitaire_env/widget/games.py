"""The games of a replay: one, several, or those of a report."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import SolitaireError
from ..game import Game
from .table import as_game
from .words import counted


class Games:
    """`entry(index)` gives a game or a record, and any review of it. None is read before that."""

    def __init__(self, given: Any) -> None:
        if hasattr(given, "results"):
            self.count, self.entry = given.games, lambda index: _entry_of(given, index)
        else:
            several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
            games = list(given) if several else [given]
            self.count, self.entry = len(games), lambda index: (games[index], None)
        if not self.count:
            raise SolitaireError("there are no games to replay")

    def about(self, index: int) -> Mapping[str, Any]:
        """What a record says besides its moves. A `Game` says nothing."""
        given, _ = self.entry(index)
        return given if isinstance(given, Mapping) else {}

    def lost_after(self, index: int) -> int:
        """The next game that was not won, going round from the last to the first."""
        for other in (*range(index + 1, self.count), *range(index)):
            if (self.about(other).get("end") or as_game(self.entry(other)[0]).outcome) != "won":
                return other
        raise SolitaireError("every other game was won")

    def title(self, index: int, game: Game) -> str:
        about = self.about(index)
        place = f"Game {index + 1:,} of {self.count:,}: " if self.count > 1 else ""
        agent = f"{about['agent']} on " if "agent" in about else ""
        deal = "a given position" if game.deal is None else f"deal {game.deal}"
        end = about.get("end") or game.outcome or "unfinished"
        return f"{place}{agent}{deal}, {end} after {counted(len(game.history), 'move')}"


def _entry_of(report: Any, index: int) -> tuple[Any, Any]:
    """By way of a report of that game alone, since `records` copies every game."""
    result = report.results[index]
    return dataclasses.replace(report, results=[result]).records[0], result.review

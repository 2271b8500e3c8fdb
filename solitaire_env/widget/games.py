"""The games of a replay: one, several, or those of a report."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import SolitaireError
from ..game import Game, as_game
from ..solver.review import Review
from ..support.checks import counted


class Games:
    """No game is read before it is asked for, so that a large report opens at once."""

    def __init__(self, given: Any) -> None:
        self._report = given if hasattr(given, "results") else None
        several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        self._games = given.results if self._report else list(given if several else [given])
        self.count = len(self._games)
        if not self.count:
            raise SolitaireError("there are no games to replay")

    def entry(self, index: int) -> tuple[Mapping[str, Any], Review | None]:
        """A game's record, and its review if the report has one."""
        game = self._games[index]
        if self._report:  # `records` copies every game, so it is asked of a report of this one
            return dataclasses.replace(self._report, results=[game]).records[0], game.review
        return game if isinstance(game, Mapping) else as_game(game).to_record(), None

    def lost_after(self, index: int) -> int:
        """The next game that was not won, going round from the last to the first."""
        for other in (*range(index + 1, self.count), *range(index)):
            record, _ = self.entry(other)
            if (record.get("end") or as_game(record).outcome) != "won":
                return other
        raise SolitaireError("every other game was won")

    def title(self, index: int, record: Mapping[str, Any], game: Game) -> str:
        place = f"Game {index + 1:,} of {self.count:,}: " if self.count > 1 else ""
        agent = f"{record['agent']} on " if "agent" in record else ""
        deal = "a given position" if game.deal is None else f"deal {game.deal}"
        end = record.get("end") or game.outcome or "unfinished"
        return f"{place}{agent}{deal}, {end} after {counted(len(game.history), 'move')}"

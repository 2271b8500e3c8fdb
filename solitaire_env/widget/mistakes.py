"""A turn that had a better line, and how the ends of the two differ."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..cards import CODES
from ..game import Game, rewound
from ..moves import Move
from ..render.layout import Places
from ..render.marks import Remark
from ..support.checks import counted
from .shortcuts import positions_along, shorter_line
from .words import listed


class Mistake:
    """Positions are counted in moves played, as the replay's `step` is.

    Each line ends in the position in which the card is drawn, so neither shows that card.
    """

    name = "better line"
    ending = "The better line draws here. Play runs it, and Better goes to its start."

    def __init__(self, game: Game, turn_start: int, row: Mapping[str, Any]) -> None:
        #: The position where the game and the better line part, and the one where the player drew.
        self.start, self.end = turn_start, row["move_number"] - 1
        #: The better line from `start`, which ends in a draw, and the position before each move.
        *line, draw = map(Move.parse, row["better"])
        self.better = [*shorter_line(rewound(game, turn_start), line), draw]
        history = game.history
        while self.start < self.end and history[self.start] == self.better[0]:
            self.start, self.better = self.start + 1, self.better[1:]
        self.positions = positions_along(rewound(game, self.start), self.better[:-1])
        self._ends = rewound(game, self.end), self.positions[-1]

        self.loss = float(row["loss"])
        played, points = round(100 * row["win_chance"]), round(100 * self.loss)
        #: The chances of winning at the two ends, which differ by just the points that are named.
        self.played_chance, self.better_chance = f"{played}%", f"{min(played + points, 100)}%"
        self.chances = f"{self.played_chance} as played, {self.better_chance} by the better line"
        first = self.start + 1
        moves = f"Moves {first} to {self.end + 1}" if self.end > self.start else f"Move {first}"
        self.cost = f"{moves} cost about {counted(points, 'point')}"

    def __str__(self) -> str:
        played, better = (_counts(end) for end in self._ends)
        nouns = ("card{} home", "empty pile{}", "card{} taken from the waste")
        differences = [
            f"{_more(after - before)} {noun.format('s' * (abs(after - before) != 1))}"
            for before, after, noun in zip(played, better, nouns, strict=True)
            if after != before
        ]
        moves = len(self.positions) - 1
        line = f"After {counted(moves, 'move')}," if moves else "By drawing at once,"
        has = listed(differences) if differences else "its piles in a better order"
        return f"{self.cost} of winning chance: {self.chances}. {line} that line has {has}."

    def remarks(self, shown: Game, places: Places) -> Iterator[Remark]:
        """What the better line changes from `shown`. At its end, how it differs from the game."""
        at_end = shown is self._ends[1]
        base = Places(shown.rules, self._ends[0].position()) if at_end else places
        better = Places(shown.rules, self._ends[1].position())
        homes = zip(places.layout.foundations, base.homes, better.homes, strict=True)
        for box, (_, top), (_, better_top) in homes:
            if gain := _rank(better_top) - _rank(top):
                yield box, f"{gain:+}"
        fill, clear = ("filled", "empty") if at_end else ("fill", "clear")
        for pile, lane in places.lanes.items():
            before, after = len(base.cards[pile]), len(better.cards[pile])
            if pile is None and before != after:
                slots = places.slots[None][min(before, after) : max(before, after)]
                box = slots[0].visible.joined(slots[-1].visible) if slots else places.top(None)
                taken = _more(before - after)
                yield box, f"{taken} taken" if at_end else f"take {taken}"
            elif bool(before) != bool(after):
                yield lane.box, fill if after else clear


def _counts(game: Game) -> tuple[int, int, int]:
    position = game.position()
    return game.cards_home, position["tableau"].count([]), -len(position["waste"])


def _rank(card: str | None) -> int:
    return CODES[card] // 4 if card else 0


def _more(difference: int) -> str:
    return f"{abs(difference)} {'more' if difference > 0 else 'fewer'}"

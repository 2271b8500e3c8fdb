"""Finds the move that lost a game."""

import dataclasses
from typing import Any, Literal, TypeAlias

from ..engine import board
from ..errors import SolitaireError
from ..game import Game, rewound, state_of
from ..moves import Move
from ..repeats import repeating_moves
from ..support.checks import brief
from .solve import DEFAULT_MEMORY, Solution, solve

Finding: TypeAlias = Literal[
    "won", "unwinnable deal", "mistake", "still winnable", "walled in", "unknown"
]
Cause: TypeAlias = Literal["merci", "card sent home", "empty pile filled", "draw", "other"]


@dataclasses.dataclass(frozen=True)
class Review:
    """What became of a game's chance to win. `str(review)` says it in words."""

    #: "won", "unwinnable deal", "mistake", "still winnable", "walled in" or "unknown".
    finding: Finding
    #: For a mistake: the move after which no win was left, counted from 1, and its kind.
    move_number: int | None = None
    move: Move | None = None
    cause: Cause | None = None
    #: A move that keeps the win, from the position after `winnable_after` moves.
    better: Move | None = None
    #: The most moves after which the game is proved winnable.
    winnable_after: int | None = None
    #: False if the solver could not decide the positions between that one and `move_number`.
    exact: bool = True
    #: Whether the solver used the order of the stock, which the player could not know.
    hindsight: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values."""
        return {key: str(val) if isinstance(val, Move) else val for key, val in vars(self).items()}

    def __str__(self) -> str:
        text = self._story()
        if self.hindsight and self.finding != "won":
            return f"In hindsight, seeing the stock: {text[0].lower()}{text[1:]}"
        return text

    def _story(self) -> str:
        if self.finding == "mistake" and self.exact:
            kind = "" if self.cause == "other" else f" ({self.cause})"
            return (
                f"Move {self.move_number}, {self.move}{kind}, lost the game. "
                f"{self.better} would have kept the win."
            )
        if self.finding in ("mistake", "unknown"):
            known = []
            if self.winnable_after is not None:
                when = (
                    f"after move {self.winnable_after}" if self.winnable_after else "at the start"
                )
                known.append(f"It could be won {when}, with {self.better}.")
            if self.move_number is not None:
                known.append(f"It could not be won after move {self.move_number}, {self.move}.")
            question = "which move lost the game" if self.finding == "mistake" else (
                "whether the game could be won" if self.winnable_after is None
                else "whether the game can still be won"
            )  # fmt: skip
            return " ".join([f"The solver cannot tell {question}.", *known])
        return {
            "won": "The game was won.",
            "unwinnable deal": "The game could not be won from the start.",
            "still winnable": f"The game can still be won, with {self.better}.",
            "walled in": "The game could still be won, but every move repeats a position, so "
            f"repeat masking ended it. {self.better} begins a win.",
        }[self.finding]


def review(
    game: Game,
    max_seconds: float | None = None,
    max_states: int | None = None,
    max_memory: int = DEFAULT_MEMORY,
) -> Review:
    """Find where a game's history threw the win away. The limits are for each position solved."""
    if not isinstance(game, Game):
        raise SolitaireError(f"review takes a Game, not {brief(game)}")
    if game.outcome == "won":
        return Review("won")
    history, solved = game.history, dict[int, Solution]()
    hindsight = len(board.stock_of(state_of(rewound(game, 0)))) > 0

    def verdict(moves: int) -> str:
        if moves not in solved:
            solved[moves] = solve(rewound(game, moves), max_seconds, max_states, max_memory)
        return solved[moves].verdict

    def first(low: int, high: int, wanted: set[str]) -> int:
        """Bisect for the first position with a wanted verdict; `high` counts as having one."""
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if verdict(middle) in wanted else (middle, high)
        return high

    # Once no win is left, none comes back, so verdicts change once along a game.
    end = len(history)
    if verdict(end) == "winnable":
        walled_in = repeating_moves(game) == set(game.legal_moves)
        finding: Finding = "walled in" if walled_in else "still winnable"
        return Review(finding, better=solved[end].moves[0], winnable_after=end, hindsight=hindsight)
    if verdict(0) == "unwinnable":
        return Review("unwinnable deal", hindsight=hindsight)
    lost = first(0, end, {"unwinnable"}) if verdict(end) == "unwinnable" else None
    proved = max((moves for moves in solved if verdict(moves) == "winnable"), default=None)
    better = None
    if proved is not None:
        proved = first(proved, lost or end, {"unwinnable", "unknown"}) - 1
        better = solved[proved].moves[0]
    if lost is not None:
        lost = min(moves for moves in solved if verdict(moves) == "unwinnable")
    exact = proved is not None and lost == proved + 1
    return Review(
        "unknown" if lost is None or proved is None else "mistake",
        lost,
        history[lost - 1] if lost else None,
        _cause(rewound(game, lost - 1), history[lost - 1]) if lost and exact else None,
        better,
        proved,
        exact,
        hindsight,
    )


def _cause(before: Game, move: Move) -> Cause:
    if move.kind == "build" and move.target:
        return "other" if before.position()["tableau"][move.target - 1] else "empty pile filled"
    causes: dict[str, Cause] = {"merci": "merci", "home": "card sent home", "draw": "draw"}
    return causes[move.kind]

"""Finds the move that lost a game."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

from ..game import Game, rewound
from ..moves import Move
from ..repeats import is_within_tableau, repeating_moves
from ..rules import hashed_rules
from .labels import verdicts
from .searcher import Limits
from .solve import DEFAULT_MEMORY, Solution, snapshot, solve

Finding: TypeAlias = Literal[
    "won", "unwinnable deal", "mistake", "still winnable", "walled in", "unknown"
]
Cause: TypeAlias = Literal[
    "early merci",
    "wrong merci",
    "merci",
    "card sent home",
    "empty pile filled",
    "draw",
    "repeat masking",
    "other",
]
_REASONS: dict[Cause | None, str] = {
    "early merci": ": the merci was spent too early",
    "wrong merci": ": it was the wrong merci",
    "repeat masking": ": every win after it repeats a position",
}


@dataclasses.dataclass(frozen=True)
class Review:
    """What became of a game's chance to win. `str(review)` says it in words."""

    #: "won", "unwinnable deal", "mistake", "still winnable", "walled in" or "unknown".
    finding: Finding
    #: The fewest moves after which the game is proved lost. If `exact`, that move lost it.
    move_number: int | None = None
    #: The move with that number, counting from 1.
    move: Move | None = None
    #: What kind of mistake it was, if `exact`.
    cause: Cause | None = None
    #: A move that keeps the win, from the position after `winnable_after` moves. None if the
    #: only proof of that win is the deal's shipped verdict.
    better: Move | None = None
    #: The most moves after which the game is proved winnable.
    winnable_after: int | None = None
    #: False if the solver could not decide the positions between that one and `move_number`.
    exact: bool = True
    #: Whether the solver used the order of the stock, which the player could not know.
    hindsight: bool = False
    #: Whether a win counted only if repeat masking allowed it.
    avoid_repeats: bool = False
    #: A hash of the game's rules, start and moves, for `is_of`.
    fingerprint: str | None = dataclasses.field(default=None, repr=False, compare=False)

    def is_of(self, game: Game) -> bool:
        """Whether this is a review of that game: the same rules, start and moves.

        A review with no fingerprint is compared by all that it says of the game.
        """
        game = snapshot("is_of", game)
        if self.fingerprint is not None:
            return self.fingerprint == fingerprint_of(game)
        history, number, proved = game.history, self.move_number, self.winnable_after or 0
        to_the_end = self.finding in ("still winnable", "walled in")
        return (
            (self.finding == "won") == (game.outcome == "won")
            and (not number or history[number - 1 : number] == [self.move])
            and (proved == len(history) if to_the_end else proved <= len(history))
            and (not self.better or self.better in rewound(game, proved).legal_moves)
            and (not self.hindsight or bool(rewound(game, 0).position()["stock"]))
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values."""
        return {key: str(val) if isinstance(val, Move) else val for key, val in vars(self).items()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Review":
        """The review that `to_dict` or a line of `solitaire review --json` describes."""
        fields = {f.name: values[f.name] for f in dataclasses.fields(cls) if f.name in values}
        fields |= {key: Move.parse(fields[key]) for key in ("move", "better") if fields.get(key)}
        return cls(**fields)

    def __str__(self) -> str:
        kind = "" if self.cause in (None, "other", *_REASONS) else f" ({self.cause})"
        text = " ".join(story(self, f"{self.move}{kind}", str(self.better or "")))
        if self.hindsight and self.finding != "won":
            return f"In hindsight, seeing the stock: {text[0].lower()}{text[1:]}"
        return text


def story(found: Review, move: str, better: str) -> Iterator[str]:
    """A review's sentences, given the names of its two moves. `better` may be empty."""
    with_better = better and f", with {better}"
    if found.finding == "won":
        yield "The game was won."
    elif found.finding == "unwinnable deal":
        yield "The game could not be won from the start."
    elif found.finding == "still winnable":
        yield f"The game can still be won{with_better}."
    elif found.finding == "walled in":
        yield (
            "The game could still be won, but every move repeats a position, so repeat masking "
            "ended it."
        )
        yield f"{better} begins a win."
    elif found.finding == "mistake" and found.exact:
        why = _REASONS.get(found.cause, "")
        yield f"Move {found.move_number}, {move}, lost the game{why}."
        if better:
            yield f"{better} would have kept the win."
    else:
        if found.winnable_after is None:
            yield "The solver reached its limit, and cannot tell whether the game could be won."
        else:
            lost = found.finding == "mistake"
            question = "which move lost the game" if lost else "whether the game can still be won"
            when = f"after move {found.winnable_after}" if found.winnable_after else "at the start"
            yield f"The solver reached its limit, and cannot tell {question}."
            yield f"It could be won {when}{with_better}."
        if found.move_number is not None:
            yield f"It could not be won after move {found.move_number}, {move}."


def review(
    game: Game,
    max_seconds: float | None = None,
    max_states: int | None = None,
    max_memory: int = DEFAULT_MEMORY,
    *,
    avoid_repeats: bool = False,
) -> Review:
    """Find where a game's history threw the win away.

    The limits are those of `solve`, for each position solved. Give `avoid_repeats` for a game that
    was played in an env with repeat masking: each position is then judged by the moves that the
    player had, and the better move is one of them. A numbered deal starts from its shipped verdict.
    """
    game = snapshot("review", game)
    made = functools.partial(
        Review, avoid_repeats=bool(avoid_repeats), fingerprint=fingerprint_of(game)
    )
    if game.outcome == "won":
        return made("won")
    made = functools.partial(made, hindsight=bool(rewound(game, 0).position()["stock"]))
    history = game.history
    # The verdict on a start holds with `avoid_repeats` too: a shortest win repeats no position.
    shipped = None if game.deal is None else verdicts(game.rules).get(game.deal)
    if shipped == "unwinnable":
        Limits(max_seconds, max_states, max_memory)  # refuses a bad limit
        return made("unwinnable deal")

    def solve_at(position: Game, avoid: bool = avoid_repeats) -> Solution:
        return solve(position, max_seconds, max_states, max_memory, avoid_repeats=avoid)

    def solve_after(moves: int, avoid: bool = avoid_repeats) -> Solution:
        found = solve_at(rewound(game, moves), avoid)
        if moves == 0 and shipped == "winnable":
            return dataclasses.replace(found, verdict="winnable")
        return found

    winnable_after, better, lost = _bracket(history, solve_after)
    # A move with no alternative lost nothing, even where a limit hides that from the solver.
    while lost and _open_moves(rewound(game, lost - 1), avoid_repeats) == {history[lost - 1]}:
        lost -= 1
    if lost == 0:
        return made("unwinnable deal")
    if winnable_after == len(history):
        finding: Finding = "still winnable" if _open_moves(game, True) else "walled in"
        return made(finding, better=better, winnable_after=winnable_after)
    move = history[lost - 1] if lost else None
    if move is None or winnable_after is None:
        return made("unknown", lost, move, None, better, winnable_after, exact=False)
    if lost != winnable_after + 1:
        return made("mistake", lost, move, None, better, winnable_after, exact=False)
    before = rewound(game, winnable_after)
    cause = _kind_of(move, before)
    if cause == "merci":
        cause, better = _kind_of_merci(before, better, avoid_repeats, solve_at)
    if avoid_repeats and is_within_tableau(move) and solve_after(lost, avoid=False).moves:
        cause = "repeat masking"
    return made("mistake", lost, move, cause, better, winnable_after)


def _bracket(
    history: list[Move], solve_after: Callable[[int], Solution]
) -> tuple[int | None, Move | None, int | None]:
    """The last move count with a proved win, that win's first move, and the first with none."""
    solved: dict[int, Solution] = {}

    def verdict(moves: int) -> str:
        if moves not in solved:
            solved[moves] = solve_after(moves)
        return solved[moves].verdict

    def with_verdict(wanted: str) -> list[int]:
        return [moves for moves in solved if verdict(moves) == wanted]

    def bisect(low: int, high: int, like_high: set[str]) -> None:
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if verdict(middle) in like_high else (middle, high)

    # Once no win is left, none comes back, so verdicts change once along a game.
    end = len(history)
    if verdict(end) != "winnable" and verdict(0) != "unwinnable":
        if verdict(end) == "unwinnable":
            bisect(0, end, {"unwinnable"})
        if won := with_verdict("winnable"):
            bisect(max(won), min([*with_verdict("unwinnable"), end]), {"unwinnable", "unknown"})
    lost = min(with_verdict("unwinnable"), default=None)
    proved = max(with_verdict("winnable"), default=None)
    if proved is None:
        return None, None, lost
    # As far as the player followed the solver's line, the rest of that line is the proof.
    line = solved[proved].moves
    while line and history[proved : proved + 1] == line[:1]:
        proved, line = proved + 1, line[1:]
    return proved, line[0] if line else None, lost


def _open_moves(game: Game, avoid_repeats: bool) -> set[Move]:
    return set(game.legal_moves) - (repeating_moves(game) if avoid_repeats else set())


def _kind_of(move: Move, before: Game) -> Cause:
    if move.kind == "build" and move.target:
        return "other" if before.position()["tableau"][move.target - 1] else "empty pile filled"
    causes: dict[str, Cause] = {"merci": "merci", "home": "card sent home", "draw": "draw"}
    return causes[move.kind]


def _kind_of_merci(
    before: Game, better: Move | None, avoid_repeats: bool, solve_at: Callable[[Game], Solution]
) -> tuple[Cause, Move | None]:
    """A losing merci was early if an ordinary move kept the win. That move is the better one."""
    cause: Cause = "wrong merci"
    ordinary = (move for move in _open_moves(before, avoid_repeats) if move.kind != "merci")
    for move in sorted(ordinary, key=lambda move: (move != better, str(move))):
        after = before.copy()
        after.play(move)
        verdict = "winnable" if move == better else solve_at(after).verdict
        if verdict == "winnable":
            return "early merci", move
        if verdict == "unknown":
            cause = "merci"
    return cause, better


def fingerprint_of(game: Game) -> str:
    """A hash of the rules, the start and the moves."""
    parts = [hashed_rules(game.rules), rewound(game, 0).position(), [*map(str, game.history)]]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

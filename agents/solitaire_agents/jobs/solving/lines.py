"""A solver's answer as one line of JSON. The line is also a record of the solution."""

import dataclasses
import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

import solitaire_env
from solitaire_env import Game, Move, Rules, Solution
from solitaire_env.solver.solve import DEFAULT_SECONDS
from solitaire_env.support.checks import finite_number, whole_number


@dataclasses.dataclass(frozen=True)
class Limits:
    max_seconds: float | None
    max_states: int | None
    max_memory: int

    @classmethod
    def checked(
        cls, max_seconds: float | None, max_states: int | None, max_memory: int
    ) -> "Limits":
        """The limits as `solve` takes them, with its default time written out."""
        if max_seconds is not None:
            max_seconds = finite_number("max_seconds", max_seconds, positive=True)
        if max_states is not None:
            max_states = whole_number("max_states", max_states, 1)
        elif max_seconds is None:
            max_seconds = DEFAULT_SECONDS
        return cls(max_seconds, max_states, whole_number("max_memory", max_memory, 1))

    def exceed(self, line: Mapping[str, Any]) -> bool:
        """Whether any of these lets the search go further than it went for a stored line."""
        for name, ours in dataclasses.asdict(self).items():
            theirs = line.get(name)
            if isinstance(theirs, int | float) and (ours is None or ours > theirs):
                return True
        return False


def solve_game(game: Game, limits: Limits) -> dict[str, Any]:
    _load_kernels(game.rules)
    began = time.process_time()
    solution = solitaire_env.solve(game, **dataclasses.asdict(limits))
    seconds = time.process_time() - began
    start = game.to_record()
    del start["moves"]
    return {
        **start,
        "verdict": str(solution.verdict),
        "states": int(solution.states),
        "seconds": round(seconds, 6),
        "saw_stock": bool(solution.saw_stock),
        **dataclasses.asdict(limits),
        "moves": [str(move) for move in solution.moves],
    }


def solution_of(line: Mapping[str, Any]) -> Solution:
    moves = [Move.parse(token) for token in line.get("moves", ())]
    return Solution(line["verdict"], moves, line.get("states", 0), line.get("saw_stock") is True)


def solve_chunk(rules: Rules, limits: Limits, deals: Sequence[int]) -> list[dict[str, Any]]:
    return [solve_game(Game.from_deal(rules, deal), limits) for deal in deals]


@functools.cache
def _load_kernels(rules: Rules) -> None:
    """Loading or compiling them must not use up the first deal's time."""
    nearly_won = rules.replace(head_start=rules.cards - 2)
    solitaire_env.solve(Game.from_deal(nearly_won, 0), max_states=1000)

"""A solver's answer as one line of JSON. The line is also a record of the solution."""

import dataclasses
import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

import solitaire_env
from solitaire_env import Game, Rules


@dataclasses.dataclass(frozen=True)
class Limits:
    max_seconds: float | None
    max_states: int | None
    max_memory: int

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


def solve_deals(rules: Rules, limits: Limits, deals: Sequence[int]) -> list[dict[str, Any]]:
    return [solve_game(Game.from_deal(rules, deal), limits) for deal in deals]


@functools.cache
def _load_kernels(rules: Rules) -> None:
    """Loading or compiling them must not use up the first deal's time."""
    nearly_won = rules.replace(head_start=rules.cards - 2)
    solitaire_env.solve(Game.from_deal(nearly_won, 0), max_states=1000)

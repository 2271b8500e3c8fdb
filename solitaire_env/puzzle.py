"""Puzzles: positions in which only mercis are legal, each merci with a proved verdict."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .deals import DealsLike, as_deals, check_deal
from .encodings.numbering import ActionNumbering
from .engine import board
from .engine.state import Array
from .errors import IllegalMoveError, RulesError
from .game import Game, state_of
from .moves import Move
from .rules import Rules, RulesLike, as_rules
from .solver.mercis import label_mercis, mercis_of, stuck_state
from .support.files import check_version
from .support.progress import progress_bar
from .text import read_reply, write_prompt

FOLDER = Path(__file__).parent / "solver" / "puzzles"
#: The version of the puzzles, and of their files. Raise it if any deal's puzzle changes.
PUZZLE_VERSION = 1
TIERS = ("hard", "medium", "easy")


@dataclasses.dataclass(frozen=True)
class Puzzle:
    """A position in which the only legal moves are mercis, of which at most a third keep a win."""

    #: The variant that is being played.
    rules: Rules
    #: The number of the deal that leads to the position.
    deal: int
    #: "hard", "medium" or "easy", by the share of the mercis that win.
    tier: str
    #: The mercis that keep a win. Every other one is proved to lose.
    winning: tuple[Move, ...] = dataclasses.field(repr=False)

    @property
    def game(self) -> Game:
        """The position, as a new game with no history. Playing on it leaves the puzzle as it is."""
        return Game(self.rules, stuck_state(self.rules, self.deal))

    @property
    def prompt(self) -> str:
        """What a language model is asked: the same prompt as in a whole game."""
        game = self.game
        return write_prompt(game, ActionNumbering(self.rules).mask(state_of(game)))

    def score(self, reply: str | None) -> float:
        """1.0 if the reply's move keeps a win. 0.0 if it loses, is illegal or is missing."""
        game, numbering = self.game, ActionNumbering(self.rules)
        try:
            action = read_reply(game, numbering.mask(state_of(game)), reply)
        except IllegalMoveError:
            return 0.0
        return float(numbering.move_at(state_of(game), action) in self.winning)


def puzzles(rules: RulesLike, deals: DealsLike, *, progress: bool = True) -> Iterator[Puzzle]:
    """The puzzle of each deal that gives one, in order. The rules need a merci and no stock.

    Puzzles that do not ship with the package are made one at a time, as they are asked for. A
    terminal or a notebook then shows a progress bar, unless `progress` is false.
    """
    rules, numbers = puzzle_rules(rules), as_deals(deals)
    shipped = len(_shipped(rules.name))
    shown = progress and any(deal >= shipped for deal in numbers)

    def made() -> Iterator[Puzzle | None]:
        with progress_bar("making puzzles", len(numbers), shown=shown) as show:
            for done, deal in enumerate(numbers, 1):
                yield puzzle_of(rules, deal)
                show(done, "")

    return filter(None, made())


def puzzle_of(rules: RulesLike, deal: int) -> Puzzle | None:
    """One deal's puzzle, or None if it gives none."""
    rules, deal = puzzle_rules(rules), check_deal(deal)
    if (states := stuck_state(rules, deal)) is None:
        return None
    shipped, codes, piles = _shipped(rules.name), mercis_of(states), board.piles_of(states)
    wins = np.unpackbits(shipped[deal]) if deal < len(shipped) else label_mercis(rules, states)
    if wins is None or not wins.any():
        return None
    winning = tuple(board.to_move(piles, code) for code in itertools.compress(codes.tolist(), wins))
    # The small game has so few mercis that a single one is over 1% of them.
    hard, medium = (3, 10) if rules.name == "mini-fortress" else (1, 3)
    percent = 100 * len(winning) / len(codes)
    tier = "hard" if percent <= hard else "medium" if percent <= medium else "easy"
    return Puzzle(rules, deal, tier, winning)


def puzzle_rules(rules: RulesLike) -> Rules:
    """The rules, which are refused if they can have no puzzles."""
    rules = as_rules(rules)
    if rules.stock_size or not rules.merci:
        fault = "a stock" if rules.stock_size else "no merci"
        raise RulesError(f"puzzles need a merci and every card in view, and {rules} has {fault}")
    return rules


@functools.cache
def _shipped(name: str | None) -> Array:
    """A row for each deal from 0, with a bit for each merci. tools/ship_puzzles.py writes them."""
    path = FOLDER / f"{name}.npz"
    if not path.exists():
        return np.zeros((0, 0), np.uint8)
    with np.load(path) as stored:
        check_version(path.name, int(stored["format"]), PUZZLE_VERSION)
        return stored["wins"]

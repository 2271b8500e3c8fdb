"""What a review says of each position of its game, and the line that wins."""

from ..errors import SolitaireError
from ..game import Game, rewound
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..solver.review import Review, story
from ..solver.solve import solve
from ..support.checks import brief
from .shortcuts import positions_along
from .words import name_move, sentence


class Hindsight:
    """Positions are counted in moves played. `advice` is what to try if the solver cannot tell."""

    name = "solver's winning line"
    ending = "The solver's line wins here. Play runs it, and Better goes to its start."

    def __init__(self, game: Game, review: Review, advice: str) -> None:
        if not isinstance(review, Review):
            raise SolitaireError(f"review must be True, False or a Review, not {brief(review)}")
        if not review.is_of(game):
            raise SolitaireError("the review is of another game")
        self._game, self._moves, self._review = game, game.history, review
        last = len(self._moves)
        #: The last position proved winnable, and the first proved lost. Either may be off the end.
        self.winnable = -1 if review.winnable_after is None else review.winnable_after
        self.lost = review.move_number or last + 1
        if review.finding == "won":
            self.winnable = last
        elif review.finding == "unwinnable deal":
            self.lost = 0
        self.exact = self.lost == self.winnable + 1
        #: The position before the losing move, or before the first that may be it.
        self.turning_point = None
        if self.winnable < last and self.lost > 0 and last:
            self.turning_point = max(self.winnable, 0)
        #: As in a `Mistake`: where the line starts and, once it is solved, its moves and positions.
        self.start, self.better, self.positions = self.winnable, list[Move](), list[Game]()
        self.story = self._story(advice)

    def solve_line(self, seconds: float) -> None:
        """A review keeps only a win's first move. The same search finds the rest, as a rule."""
        start, first = rewound(self._game, self.start), self._review.better
        for game in positions_along(start, [first] if first else []):
            if self.better:
                return
            found = solve(game, seconds, avoid_repeats=self._review.avoid_repeats)
            line = game.history[self.start :] + found.moves
            if found.verdict == "winnable" and first in (None, line[0]):
                self.better, self.positions = line, positions_along(start, line)
        if not self.better:
            raise SolitaireError("the solver did not find that win again: try a larger max_seconds")

    def arrows(self, step: int) -> dict[Move, Arrow]:
        """The verdicts on this position's moves."""
        arrows = {}
        if self.winnable <= step < min(self.lost, len(self._moves)):
            look = (art.ALARM, "loses") if self.exact else (art.GOLD, "may lose")
            arrows[self._moves[step]] = Arrow(self._moves[step], *look)
        if step == self.winnable and (better := self._review.better):
            arrows[better] = Arrow(better, art.LIME, "wins")
        return arrows

    def verdict(self, step: int) -> str:
        if step <= self.winnable:
            return "A win is left here."
        if step >= self.lost:
            return "No win is left here."
        return "A win may be left here."

    def _story(self, advice: str) -> str:
        review = self._review
        move = self._name(self.lost - 1, review.move)
        better = self._name(self.winnable, review.better)
        sentences = [*map(sentence, story(review, move, better))]
        if not review.exact:
            sentences += ["It saw the stock.", advice] if review.hindsight else [advice]
        elif review.finding != "won":
            if review.avoid_repeats:
                sentences.append("Moves that repeat a position are masked, as in the env.")
            if review.hindsight:
                sentences.append("This is hindsight: the solver saw the stock.")
        return " ".join(sentences)

    def _name(self, step: int, move: Move | None) -> str:
        return name_move(rewound(self._game, step), move) if move else ""

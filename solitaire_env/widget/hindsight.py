"""What a review says of each position of its game."""

from ..game import Game, rewound
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..solver.review import Review, story
from .words import name_move, sentence


class Hindsight:
    """Positions are counted in moves played, as the replay's `step` is."""

    def __init__(self, game: Game, review: Review) -> None:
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

    def story(self, advice: str) -> str:
        """`advice` is what to try if the solver could not tell."""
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

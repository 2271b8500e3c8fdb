"""What a review says of each position of its game."""

from ..game import Game, rewound
from ..moves import Move
from ..render import art
from ..render.marks import Arrow
from ..solver.review import Review
from .words import name_move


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
        return "The solver cannot tell if a win is left here."

    def __str__(self) -> str:
        sentences = [self._story()]
        if self._review.finding != "won":
            if self._review.avoid_repeats:
                sentences.append("Moves that repeat a position are masked, as in the env.")
            if self._review.hindsight:
                sentences.append("This is hindsight: the solver saw the stock.")
        return " ".join(sentences)

    def _story(self) -> str:
        review, winnable, lost = self._review, self.winnable, self.lost
        if review.finding in ("won", "unwinnable deal"):
            return "The game was won." if lost else "The game could not be won from the start."
        better = self._name(winnable, review.better) if review.better else ""
        if review.finding == "still winnable":
            return f"At the end, the game can still be won by {better}."
        if review.finding == "walled in":
            return f"At the end every move repeats a position, but {better} begins a win."
        if review.finding == "mistake" and self.exact:
            played = self._name(winnable, self._moves[winnable])
            why = ": every win after it repeats a position" * (review.cause == "repeat masking")
            return f"Move {lost}, {played}, lost the game{why}. Instead, {better} wins."
        if review.finding == "mistake":
            story = f"One of moves {winnable + 1} to {lost} lost the game, and the solver "
            story += "cannot tell which."
        elif lost <= len(self._moves):
            story = f"No win is left after move {lost}. The solver cannot tell if there was one."
        else:
            story = "The solver cannot tell if a win is left at the end."
        when = f"After move {winnable}" if winnable else "At the start"
        return f"{story} {when}, {better} wins." if better else story

    def _name(self, step: int, move: Move) -> str:
        return name_move(rewound(self._game, step), move)

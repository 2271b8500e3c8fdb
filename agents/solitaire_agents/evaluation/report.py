"""How one player did."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import solitaire_env
from solitaire_env import End, Review, Rules, SolitaireError
from solitaire_env.support.files import PathLike

from ..storage.results import save_rows
from .statistics import wilson_interval
from .text import describe, labelled, span_of

#: Of the rows and of the summary.
REPORT_FORMAT = 1
#: An episode that is still being played when it stops has reached the step limit.
END_NAMES: dict[int, str] = {
    End.WON: "won",
    End.LOST: "lost",
    End.WALLED_IN: "walled in",
    End.PLAYING: "step limit",
}
FORFEIT = "forfeit"
ENDS = (*END_NAMES.values(), FORFEIT)


class PlayerError(SolitaireError):
    """A player raised, or returned something that is no action.

    `deal` and `move` (from 1) say where, and `report` holds the games that had finished. Under
    `compare`, `reports` has those of every player, by name.
    """

    deal: int
    move: int
    report: "Report"
    reports: dict[str, "Report"]


class Result(NamedTuple):
    """One finished game."""

    deal: int
    end: str
    cards_home: int
    moves: int
    illegal_actions: int
    #: None for a game that was resumed from its record alone.
    seconds: float | None
    actions: Sequence[int] = ()
    invalid_replies: int = 0
    unanswered_replies: int = 0
    record: dict[str, Any] | None = None
    review: Review | None = None

    def with_replies(self, record: Mapping[str, Any]) -> "Result":
        """With the counts of a text player's replies, if the record has any."""
        if "replies" not in record:
            return self
        return self._replace(
            invalid_replies=max(0, len(record["replies"]) - self.moves),
            unanswered_replies=record.get("unanswered_replies", 0),
        )

    @property
    def outcome(self) -> tuple[int, str, int, int, int]:
        """All that a row shows of how the game went."""
        return self.deal, self.end, self.cards_home, self.moves, self.illegal_actions

    @property
    def won(self) -> bool:
        return self.end == "won"


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """What `evaluate` returns. Printing it gives a summary."""

    #: The player's name.
    agent: str
    #: True for a player that is shown the stock's order, whose score is no fair player's.
    sees_stock: bool
    #: The game that was played.
    rules: Rules
    #: The seed of the generators that an agent was given.
    seed: int
    #: The step limit of each game.
    max_episode_steps: int
    #: For a `TextPlayer`, the version of the prompt that it played from.
    prompt_version: int | None = None
    _deals: Sequence[int]
    _results: Sequence[Result]

    @property
    def games(self) -> int:
        """How many games finished."""
        return len(self._results)

    @property
    def complete(self) -> bool:
        """False if the run stopped early. Short games finish first, so its figures are biased."""
        return self.games == len(self._deals)

    @functools.cached_property
    def wins(self) -> int:
        """How many games were won."""
        return sum(result.won for result in self._results)

    @property
    def win_rate(self) -> float:
        """Wins as a share of the games, from 0 to 1."""
        return self._per_game([self.wins])

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of the win rate."""
        return wilson_interval(self.wins, self.games)

    @property
    def mean_cards_home(self) -> float:
        """Cards on the foundations at the end of a game, a head start included."""
        return self._per_game(result.cards_home for result in self._results)

    @property
    def ends(self) -> dict[str, int]:
        """How many games were won, lost, walled in by repeats, and cut off at the step limit.

        "forfeit" counts a `TextPlayer`'s games that ended in too many invalid replies, and records
        that stop early. Other players lack it.
        """
        counts = Counter(result.end for result in self._results)
        shown = ENDS if self.prompt_version or counts[FORFEIT] else END_NAMES.values()
        return {end: counts[end] for end in shown}

    @property
    def illegal_actions(self) -> int:
        """How many actions the mask forbade, in all games. Each cost a step and changed nothing."""
        return sum(result.illegal_actions for result in self._results)

    @property
    def invalid_replies(self) -> int:
        """How many of a `TextPlayer`'s replies named no open move, in all games."""
        return sum(result.invalid_replies for result in self._results)

    @property
    def unanswered_replies(self) -> int:
        """How many of `invalid_replies` gave no answer. The rest named a move that was not open."""
        return sum(result.unanswered_replies for result in self._results)

    @property
    def seconds_per_game(self) -> float:
        """Mean CPU time of the player and the env."""
        timed = [result.seconds for result in self._results if result.seconds is not None]
        return math.fsum(timed) / max(1, len(timed))

    @functools.cached_property
    def share_of_winnable(self) -> tuple[float, float] | None:
        """The least and the most that the wins can be as a share of the winnable deals.

        The two differ where verdicts are unknown. None if no deal played has a shipped verdict,
        or none can be won.
        """
        verdicts = solitaire_env.verdicts(self.rules)
        if not any(result.deal in verdicts for result in self._results):
            return None
        missed = Counter(
            str(verdicts.get(result.deal, "unknown")) for result in self._results if not result.won
        )
        fewest = self.wins + missed["winnable"]
        most = fewest + missed["unknown"]
        return (self.wins / most, self.wins / max(1, fewest)) if most else None

    @property
    def records(self) -> list[dict[str, Any]]:
        """A record a deal, for `Game.from_record` and `write_records`. Needs `records=True`."""
        records = []
        for result in self._results:
            if result.record is None:
                raise SolitaireError("this report has no records: evaluate with records=True")
            about: dict[str, Any] = {"agent": self.agent, "sees_stock": self.sees_stock}
            about["end"] = result.end
            if self.prompt_version:
                about["prompt_version"] = self.prompt_version
            if result.illegal_actions:
                about["illegal_actions"] = result.illegal_actions
            lists = {key: list(val) for key, val in result.record.items() if isinstance(val, list)}
            records.append(result.record | about | lists)
        return records

    @property
    def reviews(self) -> dict[int, Review]:
        """Each deal's review. Needs `review=True`."""
        if not self._reviewed and self.games:
            raise SolitaireError("this report has no reviews: evaluate with review=True")
        return {r.deal: r.review for r in self._results if r.review is not None}

    @property
    def findings(self) -> dict[str, int]:
        """How many reviews had each finding, commonest first."""
        return dict(Counter(str(review.finding) for review in self.reviews.values()).most_common())

    @property
    def mistakes(self) -> dict[str, int]:
        """How many games were thrown away by each kind of move, commonest first.

        Where the solver could not pin the move down, the kind is "not pinned down".
        """
        causes = (
            str(review.cause) if review.exact else "not pinned down"
            for review in self.reviews.values()
            if review.finding == "mistake"
        )
        return dict(Counter(causes).most_common())

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A dict for each deal, in order, as `pandas.DataFrame` takes them."""
        about = {
            "format": REPORT_FORMAT,
            "rules": str(self.rules),
            "agent": self.agent,
            "sees_stock": self.sees_stock,
        }
        return [about | _row(result, self.prompt_version) for result in self._results]

    def save(self, path: PathLike) -> None:
        """Write the rows to a .csv, .json or .jsonl file."""
        save_rows(path, self.rows)

    def to_dict(self) -> dict[str, Any]:
        """The summary, as JSON values."""
        deals, share = self._deals, self.share_of_winnable
        summary = {
            "format": REPORT_FORMAT,
            "version": solitaire_env.__version__,
            "rules": self.rules.name or self.rules.to_dict(),
            "deals": span_of(deals) or list(deals),
            "agent": self.agent,
            "sees_stock": self.sees_stock,
            "seed": self.seed,
            "max_episode_steps": self.max_episode_steps,
            "complete": self.complete,
            "games": self.games,
            "wins": self.wins,
            "win_rate": self.win_rate,
            "interval": list(self.interval),
            "share_of_winnable": share and list(share),
            "mean_cards_home": self.mean_cards_home,
            "ends": self.ends,
            "illegal_actions": self.illegal_actions,
            "seconds_per_game": self.seconds_per_game,
        }
        if self.prompt_version:
            summary["prompt_version"] = self.prompt_version
            summary["invalid_replies"] = self.invalid_replies
            summary["unanswered_replies"] = self.unanswered_replies
        if self._reviewed:
            summary["review"] = {
                "findings": self.findings,
                "mistakes": self.mistakes,
                "hindsight": any(review.hindsight for review in self.reviews.values()),
            }
        return summary

    @property
    def _label(self) -> str:
        return labelled(self.agent, self.sees_stock)

    @property
    def _reviewed(self) -> bool:
        return any(result.review is not None for result in self._results[:1])

    def _per_game(self, values: Iterable[float]) -> float:
        return math.fsum(values) / self.games if self.games else math.nan

    def __str__(self) -> str:
        return describe(self.rules, self._deals, [self.to_dict()])

    def __repr__(self) -> str:
        return f"<Report of {self._label} on {self.rules}: won {self.wins:,} of {self.games:,}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def record_and_review(self, index: int) -> tuple[dict[str, Any], Review | None]:
        """`records[index]`, without copying the other games, and its review if it has one."""
        result = self._results[index]
        return dataclasses.replace(self, _results=[result]).records[0], result.review


def _row(result: Result, prompt_version: int | None) -> dict[str, Any]:
    row = {
        "deal": result.deal,
        "won": result.won,
        "end": result.end,
        "cards_home": result.cards_home,
        "moves": result.moves,
        "illegal_actions": result.illegal_actions,
        "seconds": result.seconds and round(result.seconds, 6),
    }
    if prompt_version:
        row |= {
            "prompt_version": prompt_version,
            "invalid_replies": result.invalid_replies,
            "unanswered_replies": result.unanswered_replies,
        }
    if (review := result.review) is not None:
        row |= {
            "finding": str(review.finding),
            "move_number": review.move_number,
            "move": review.move and str(review.move),
            "better": review.better and str(review.better),
            "winnable_after": review.winnable_after,
            "cause": review.cause and str(review.cause),
            "exact": review.exact,
            "hindsight": review.hindsight,
        }
    return row

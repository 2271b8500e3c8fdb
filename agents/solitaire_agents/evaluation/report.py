"""How one player did."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import solitaire_env
from solitaire_env import End, Puzzle, Review, Rules, SolitaireError
from solitaire_env.puzzle import PUZZLE_VERSION, TIERS
from solitaire_env.support.files import PathLike

from ..storage.results import rows_format, write_entries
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
REVIEW_COLUMNS = ["finding", "move_number", "move", "better", "winnable_after", "cause"]
REVIEW_COLUMNS += ["exact", "hindsight"]
_SCORE = ("games", "wins", "win_rate", "interval")
_name_of = functools.cache(Rules.__str__)  # every row has it, and it is slow to find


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
    #: In a puzzle, the merci that was played.
    move: str | None = None

    @property
    def outcome(self) -> tuple[object, ...]:
        """All that a row shows of how the game went."""
        return self.deal, self.end, self.cards_home, self.moves, self.illegal_actions, self.move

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
    #: The deals that were to be played.
    deals: Sequence[int]
    #: With `puzzles=True`, the puzzle of each of `deals` that has one. Each counts as a game.
    puzzles: Mapping[int, Puzzle] = dataclasses.field(default_factory=dict)
    #: The rest of what resuming checks, such as `weights`. Every row and record has these keys.
    settings: Mapping[str, Any]
    #: The games that finished. `rows` has the same as dicts.
    results: list[Result] = dataclasses.field(default_factory=list)

    @property
    def games(self) -> int:
        """How many games finished."""
        return len(self.results)

    @property
    def complete(self) -> bool:
        """False if the run stopped early. Short games finish first, so its figures are biased."""
        return self.games == len(self.puzzles or self.deals)

    @property
    def wins(self) -> int:
        """How many games were won."""
        return sum(result.won for result in self.results)

    @property
    def win_rate(self) -> float:
        """Wins as a share of the games, from 0 to 1."""
        return self._per_game([self.wins])

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of the win rate."""
        return wilson_interval(self.wins, self.games)

    @property
    def tiers(self) -> dict[str, "Report"]:
        """A report for each tier of the puzzles, hardest first. Whole games have none."""
        reports = {}
        for tier in TIERS:
            if chosen := {deal: each for deal, each in self.puzzles.items() if each.tier == tier}:
                results = [result for result in self.results if result.deal in chosen]
                part = dataclasses.replace(
                    self, deals=list(chosen), puzzles=chosen, results=results
                )
                reports[tier] = part
        return reports

    @property
    def mean_cards_home(self) -> float:
        """Cards on the foundations at the end of a game, a head start included."""
        return self._per_game(result.cards_home for result in self.results)

    @property
    def ends(self) -> dict[str, int]:
        """How many games were won, lost, walled in by repeats, and cut off at the step limit.

        "forfeit" counts a `TextPlayer`'s games that ended in too many invalid replies, and records
        that stop early. Other players lack it.
        """
        counts = Counter(result.end for result in self.results)
        shown = ENDS if self.prompt_version or counts[FORFEIT] else END_NAMES.values()
        return {end: counts[end] for end in shown}

    @property
    def illegal_actions(self) -> int:
        """How many actions the mask forbade, in all games. Each cost a step and changed nothing."""
        return sum(result.illegal_actions for result in self.results)

    @property
    def invalid_replies(self) -> int:
        """How many of a `TextPlayer`'s replies named no open move, in all games."""
        return sum(result.invalid_replies for result in self.results)

    @property
    def unanswered_replies(self) -> int:
        """How many of `invalid_replies` gave no answer. The rest named a move that was not open."""
        return sum(result.unanswered_replies for result in self.results)

    @property
    def seconds_per_game(self) -> float:
        """Mean CPU time of the player and the env."""
        timed = [result.seconds for result in self.results if result.seconds is not None]
        return math.fsum(timed) / max(1, len(timed))

    @property
    def share_of_winnable(self) -> tuple[float, float] | None:
        """The least and the most that the wins can be as a share of the winnable deals.

        The two differ where verdicts are unknown. None if no deal played has a shipped verdict,
        or none can be won, and for puzzles.
        """
        verdicts = solitaire_env.verdicts(self.rules)
        if self.puzzles or not any(result.deal in verdicts for result in self.results):
            return None
        missed = Counter(
            str(verdicts.get(result.deal, "unknown")) for result in self.results if not result.won
        )
        fewest = self.wins + missed["winnable"]
        most = fewest + missed["unknown"]
        return (self.wins / most, self.wins / max(1, fewest)) if most else None

    @property
    def records(self) -> list[dict[str, Any]]:
        """A record a deal, for `Game.from_record` and `write_records`. Needs `records=True`."""
        return [record_of(self, result) for result in self.results]

    @property
    def reviews(self) -> dict[int, Review]:
        """Each deal's review. Needs `review=True`."""
        if not self._reviewed and self.games:
            raise SolitaireError("this report has no reviews: evaluate with review=True")
        return {r.deal: r.review for r in self.results if r.review is not None}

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
        return [row_of(self, result) for result in self.results]

    def save(self, path: PathLike) -> None:
        """Write the rows to a .csv, .json or .jsonl file."""
        write_entries(path, self.rows, rows_format(path))

    def to_dict(self) -> dict[str, Any]:
        """The summary, as JSON values."""
        summary = {
            "format": REPORT_FORMAT,
            "version": solitaire_env.__version__,
            "rules": self.rules.name or self.rules.to_dict(),
            "deals": span_of(self.deals) or list(self.deals),
            **json_values(self, "agent", "sees_stock", "seed", "max_episode_steps", "complete"),
            **json_values(self, *_SCORE, "share_of_winnable", "mean_cards_home", "ends"),
            **json_values(self, "illegal_actions", "seconds_per_game"),
        }
        if self.prompt_version:
            summary |= json_values(self, "prompt_version", "invalid_replies", "unanswered_replies")
        if self.puzzles:
            summary |= {"puzzle_version": PUZZLE_VERSION, "puzzles": len(self.puzzles)}
            summary["tiers"] = {tier: json_values(r, *_SCORE) for tier, r in self.tiers.items()}
        if self._reviewed:
            hindsight = any(review.hindsight for review in self.reviews.values())
            summary["review"] = json_values(self, "findings", "mistakes") | {"hindsight": hindsight}
        return summary

    @property
    def label(self) -> str:
        """Its name as it is printed, which says if it sees the stock."""
        return labelled(self.agent, self.sees_stock)

    @property
    def _reviewed(self) -> bool:
        return any(result.review is not None for result in self.results[:1])

    def _per_game(self, values: Iterable[float]) -> float:
        return math.fsum(values) / self.games if self.games else math.nan

    def __str__(self) -> str:
        return describe([self])

    def __repr__(self) -> str:
        return f"<Report of {self.label} on {self.rules}: won {self.wins:,} of {self.games:,}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def json_values(source: object, *names: str) -> dict[str, Any]:
    """Some attributes under their own names, with a list for each tuple."""
    values = {name: getattr(source, name) for name in names}
    return {name: list(each) if isinstance(each, tuple) else each for name, each in values.items()}


def is_win(report: Report, result: Result) -> bool:
    """Judged by the merci that was played or by the cards at home, whatever `end` says."""
    if report.puzzles:
        return any(str(move) == result.move for move in report.puzzles[result.deal].winning)
    return result.cards_home == report.rules.cards


def record_of(report: Report, result: Result) -> dict[str, Any]:
    if result.record is None:
        raise SolitaireError("this report has no records: evaluate with records=True")
    record = {key: val[:] if isinstance(val, list) else val for key, val in result.record.items()}
    record |= {"agent": report.agent, "sees_stock": report.sees_stock, "end": result.end}
    if result.illegal_actions:
        record["illegal_actions"] = result.illegal_actions
    if report.puzzles:  # its `start` is not the deal's, so it cannot have a `deal`
        record["puzzle"] = result.deal
    return record | settings_of(report)


def settings_of(report: Report) -> dict[str, Any]:
    """All that decided a game but the rules, the deal and the player's name."""
    version = {"prompt_version": report.prompt_version} if report.prompt_version else {}
    version |= {"puzzle_version": PUZZLE_VERSION} if report.puzzles else {}
    limit = report.max_episode_steps
    return {**version, "seed": report.seed, "max_episode_steps": limit, **report.settings}


def row_of(report: Report, result: Result) -> dict[str, Any]:
    row: dict[str, Any] = {
        "format": REPORT_FORMAT,
        "rules": _name_of(report.rules),
        **json_values(report, "agent", "sees_stock"),
        **json_values(result, "deal", "won", "end", "cards_home", "moves", "illegal_actions"),
        "seconds": result.seconds and round(result.seconds, 6),
    }
    if report.prompt_version:
        row["prompt_version"] = report.prompt_version
        row |= json_values(result, "invalid_replies", "unanswered_replies")
    if report.puzzles:
        row |= {"tier": report.puzzles[result.deal].tier, "move": result.move}
    if result.review is not None:
        review = result.review.to_dict()
        row |= {key: review[key] for key in REVIEW_COLUMNS}
    return row | settings_of(report)


def reply_counts(record: Mapping[str, Any], moves: int) -> dict[str, Any]:
    """The fields of a `Result` that count a text player's replies."""
    invalid = max(0, len(record.get("replies", ())) - moves)
    return {"invalid_replies": invalid, "unanswered_replies": record.get("unanswered_replies", 0)}

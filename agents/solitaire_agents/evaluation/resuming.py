"""The files of `solitaire evaluate`, which are kept up to date so that a run can resume."""

import contextlib
import functools
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import Review
from solitaire_env.rules import hashed_rules
from solitaire_env.support.checks import one_of
from solitaire_env.support.files import warn_if_in_use

from ..figures import figure_bytes
from ..jobs.journal import Entry, Journal, replace_with_backup
from ..loading import identity
from .compare import Lineup
from .dependencies import checksum, code_checksum, file_digest
from .evaluate import Evaluation
from .playing import Match
from .report import ENDS, Result, rows_format

_SECONDS_BETWEEN_SAVES = 2
_PLAY_FOR_EACH_SAVE = 20  # times as long as the last save took
_GAMES_TO_CONFIRM = 8


class Provenance:
    """What decides one player's games, as the keys that its rows and records gain.

    `setup` is a checksum of the options and of what the player's name stands for. `code` is one of
    all the code and files that it used. `files` lists those that it read only once it was playing.
    """

    def __init__(self, match: Match) -> None:
        self._named, options = match.named, match.options
        deciding = [
            "0.1.0",  # the release that defined this checksum; `code` tells releases apart
            hashed_rules(options.rules),
            identity(self._named.source or self._named.name),
            self._named.observation,
            options.seed,
            options.step_limit,
            options.review_states if options.review else None,
        ]
        # The letters keep a spreadsheet from taking the checksums for numbers.
        self.setup = "s" + checksum(deciding)
        self._loaded = code_checksum(self._named.files_loaded or set())
        self._digest = functools.cache(file_digest)

    def keys(self) -> dict[str, str]:
        here, read = Path.cwd(), self._named.files_played
        files = sorted(str(f.relative_to(here) if f.is_relative_to(here) else f) for f in read)
        listed = {"files": json.dumps(files)} if files else {}
        return {"setup": self.setup, "code": self._code(files)} | listed

    def adopt(self, row: Entry) -> bool:
        """Whether a stored row was played by the same code and files, which then count as read."""
        try:
            files = [str(file) for file in json.loads(row.get("files") or "[]")]
        except (TypeError, ValueError):
            return False
        if same := row["code"] == self._code(files):
            self._named.files_played.update(Path(file).absolute() for file in files)
        return same

    def _code(self, files: Sequence[str]) -> str:
        return "c" + checksum([self._loaded, [self._digest(Path(file)) for file in files]])


class ResultFiles:
    """A file of rows, one of records and a plot, each optional. Nothing in them is ever lost."""

    def __init__(
        self, rows: Path | None, records: Path | None, plot: Path | None, lineup: Lineup
    ) -> None:
        self._rows = Journal(rows, rows_format(rows)) if rows else None
        self._records = Journal(records) if records else None
        self._plot, self._lineup, self._next_save = plot, lineup, 0.0
        journals = [journal for journal in (self._rows, self._records) if journal]
        self._resumable = None if any(journal.is_stream for journal in journals) else self._rows
        evaluations = lineup.evaluations.items() if journals else ()
        self._provenance = {name: Provenance(each.match) for name, each in evaluations}

    @contextlib.contextmanager
    def resumed(self) -> Iterator[int]:
        """Keep other runs away, take over the stored games that still hold, and count them."""
        if self._resumable is None:
            yield 0
            return
        with self._resumable.locked():
            yield self._take_over(list(self._resumable.read()))

    def _take_over(self, rows: list[dict[str, Any]]) -> int:
        found = self._records.read() if self._records else ()
        records = {_game_key(record): record for record in found if "moves" in record}
        for evaluation in self._lineup.evaluations.values():
            self._resume(evaluation, rows, records)
        return sum(len(each.results) for each in self._lineup.evaluations.values())

    def _resume(self, evaluation: Evaluation, rows: list[Any], records: dict[Any, Any]) -> None:
        match, deals = evaluation.match, evaluation.deals
        provenance = self._provenance[match.named.name]
        wanted = deals if isinstance(deals, range) else set(deals)
        unconfirmed: dict[int, Result] = {}
        for row in (row for row in rows if row.get("setup") == provenance.setup):
            result = _result(row, records.get(_game_key(row)), match)
            if result is None or result.deal not in wanted:
                continue
            if "code" not in row:
                unconfirmed.setdefault(result.deal, result)
            elif provenance.adopt(row):
                evaluation.results.setdefault(result.deal, result)
        # Release 0.1.0 stored no checksum of the code, so some of its games are played again.
        longest = sorted(unconfirmed.values(), key=lambda game: -game.moves)[:_GAMES_TO_CONFIRM]
        if longest and match.repeats(longest):
            evaluation.results = unconfirmed | evaluation.results

    def save_if_due(self) -> None:
        """Save often enough that a kill loses little, and seldom enough to cost little."""
        if self._resumable and (began := time.monotonic()) >= self._next_save:
            with warn_if_in_use():
                self._save_games()
            now = time.monotonic()
            self._next_save = now + max(_SECONDS_BETWEEN_SAVES, _PLAY_FOR_EACH_SAVE * (now - began))

    def save(self) -> None:
        self._save_games()
        if self._plot:
            figure = self._lineup.comparison().plot()
            replace_with_backup(self._plot, figure_bytes(figure, self._plot))

    def _save_games(self) -> None:
        comparison = self._lineup.comparison()
        keys = {name: provenance.keys() for name, provenance in self._provenance.items()}
        try:
            if self._rows:
                self._rows.replace([row | keys[row["agent"]] for row in comparison.rows])
        finally:  # a file that cannot be written does not stop the other
            if self._records:
                records = (r for report in comparison.reports.values() for r in report.records)
                self._records.replace([record | keys[record["agent"]] for record in records])


def _game_key(entry: Entry) -> tuple[str, ...]:
    return tuple(str(entry.get(key)) for key in ("setup", "code", "deal"))


def _result(row: Entry, record: dict[str, Any] | None, match: Match) -> Result | None:
    """The game of a row of JSON values or of CSV cells, if it has all that the run needs."""
    if record is None and match.options.records:
        return None
    try:
        return Result(
            deal=int(row["deal"]),
            end=one_of("end", row["end"], ENDS),
            cards_home=int(row["cards_home"]),
            moves=int(row["moves"]),
            illegal_actions=int(row["illegal_actions"]),
            seconds=float(str(row["seconds"]).replace(",", ".")),
            invalid_replies=int(row["invalid_replies"]) if match.named.prompt_version else 0,
            record=record,
            review=_review(row) if match.options.review else None,
        )
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _review(row: Entry) -> Review:
    fields = {key: row[key] or None for key in ("finding", "move", "cause", "better")}
    for key in ("move_number", "winnable_after"):
        fields[key] = None if row[key] in (None, "") else int(row[key])
    for key in ("exact", "hindsight"):
        fields[key] = str(row[key]).lower() in ("1", "true")
    return Review.from_dict(fields | {"avoid_repeats": True})

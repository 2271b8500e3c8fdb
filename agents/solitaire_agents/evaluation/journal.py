"""The finished games of an evaluation: in its reports, and in its files of rows and of records."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, Game, Review, SolitaireError
from solitaire_env.rules import as_rules
from solitaire_env.support.checks import one_of
from solitaire_env.support.files import check_version, error_context

from ..jobs.interrupts import uninterrupted
from ..players.base import name_of
from ..storage import migrations
from ..storage.finding import find_model
from ..storage.results import Entry, ResultFile, rows_format
from .options import Options
from .playing import Match
from .report import (
    ENDS,
    REPORT_FORMAT,
    REVIEW_COLUMNS,
    Result,
    is_win,
    record_of,
    reply_counts,
    row_of,
    settings_of,
)

_NOT_RESUMED = (
    "so they cannot be resumed. Write to another file, or replace this one with --overwrite "
    "(overwrite=True) in place of --resume"
)


class Journal:
    """A game is one `Result`. Its row and its record are written from it, and read back into it."""

    def __init__(self, matches: Sequence[Match], options: Options) -> None:
        self._matches, self._options, out = matches, options, options.out
        self._rows = None if out is None else ResultFile(out, rows_format(out))
        self._records = None if isinstance(options.records, bool) else ResultFile(options.records)
        # The record goes first, since a row can be made from it after a kill between the two.
        self._files = [file for file in (self._records, self._rows) if file]
        deals = matches[0].report.puzzles or matches[0].report.deals
        self._places = {deal: place for place, deal in enumerate(deals)}
        self._stored: dict[tuple[ResultFile | None, Match], dict[int, Any]] = defaultdict(dict)
        self._unchecked: dict[tuple[Match, int], Result] = {}
        paths = [file.path.resolve() for file in self._files]
        if len(set(paths)) < len(paths):
            raise SolitaireError("two outputs name the same file: give each its own")
        for source in filter(None, (match.source for match in matches)):
            if Path(source).expanduser().resolve() in paths:
                raise SolitaireError(f"{source} is both a player and an output: write to another")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Lock the files, and resume their games. At the end, the games are in the deals' order."""
        with contextlib.ExitStack() as stack:
            for match in self._matches:
                stack.callback(match.report.results.sort, key=lambda game: self._places[game.deal])
            for file in self._files:
                stack.enter_context(file.writing())
                if file.holds_anything and not (self._options.resume or self._options.overwrite):
                    raise SolitaireError(
                        f"{file.path} is not empty: add --resume (resume=True) to keep its games "
                        "and play the rest, or --overwrite (overwrite=True) to start again"
                    )
            if self._options.resume:
                self._resume()
            yield

    def add(self, match: Match, game: Result) -> None:
        if (old := self._unchecked.get((match, game.deal))) and not _agree(old, game):
            raise SolitaireError(
                f"the stored games of {match.report.agent} do not name their weights, and it now "
                f"plays deal {game.deal} otherwise, {_NOT_RESUMED}"
            )
        with uninterrupted() if self._files else contextlib.nullcontext():
            for file in self._files:
                entry = (row_of if file is self._rows else record_of)(match.report, game)
                if match.method and file is self._rows:
                    entry["method"] = match.method
                if stored := self._stored[file, match].get(game.deal):
                    stored.update(entry)
                else:
                    file.add(entry, (self._matches.index(match), self._places[game.deal]))
            match.report.results.append(game)

    def _resume(self) -> None:
        """No file is changed until all its games have been read and checked."""
        entries = {file: self._read(file) for file in reversed(self._files)}
        with error_context(" and ".join(str(file.path) for file in entries)):
            kept = [(match, game) for match in self._matches for game in self._kept(match)]
        for file in self._files:
            file.stored = entries[file]
        for match, game in kept:
            if self._options.review and game.review is None:
                game = game._replace(review=match.review(Game.from_record(game.record or {})))
            elif not self._rows or game.deal in self._stored[self._rows, match]:
                match.report.results.append(game)
                continue
            self.add(match, game)

    def _read(self, file: ResultFile) -> list[dict[str, Any]]:
        """Find each player's stored games, and refuse any that were played with other settings."""
        entries, is_rows = file.read(), file is self._rows
        kind = "rows" if is_rows else "games"
        by_name = {match.report.agent: match for match in self._matches}
        is_old = any(entry.get("setup") for entry in entries)
        setups = {match: _earlier_setups(match) for match in self._matches if is_old}
        by_setup = {setup: match for match in setups if match.source for setup in setups[match]}
        for entry in entries:
            with error_context(file.path), _known(entry) as known:
                check_version("a result", known["format"], REPORT_FORMAT)
                if isinstance(known["moves"], list) == is_rows or "verdict" in known:
                    raise FormatError(f"this is not a file of {kind}: name another")
                if ("puzzle_version" in known) != self._options.puzzles:
                    played = "whole games" if self._options.puzzles else "puzzles"
                    raise SolitaireError(f"its results are those of {played}, {_NOT_RESUMED}")
                name = known["agent"] if is_rows else known.get("agent", "")
                if match := by_name.get(name) or by_setup.get(known.get("setup", "")):
                    _check_settings(known, match, setups.get(match, set()))
                    deal = int(known["puzzle" if self._options.puzzles and not is_rows else "deal"])
                    first = self._stored[file, match].setdefault(deal, entry)
                    if any(first[key] != known[key] for key in ("end", "moves")):
                        raise FormatError(f"{name} has two games of deal {deal}: delete one")
        return entries

    def _kept(self, match: Match) -> Iterator[Result]:
        """The stored games that are surely this player's, and have all that this run asks for."""
        rows, records = self._stored[self._rows, match], self._stored[self._records, match]
        player = name_of(match.player), match.report.settings["weights"]
        for deal in filter(self._places.__contains__, rows | records):
            row, record = rows.get(deal), records.get(deal)
            game = _from_row(row, match) if row else _from_record(records[deal], match)
            if row and record:
                if not _agree(game, replayed := _from_record(record, match)):
                    raise FormatError(
                        f"the row and the record of {match.report.agent} on deal {deal} are of two "
                        "different games. To keep the records, resume with a new file for --out "
                        "(out=); to keep the rows, resume without --records (records=)"
                    )
                game = game._replace(record=replayed.record)
            if all(migrations.is_unchecked(each, *player) for each in (row, record) if each):
                self._unchecked[match, deal] = game  # it is played again, and must go as it did
            elif record or not (
                self._options.records or (self._options.review and not game.review)
            ):
                yield game


def _agree(one: Result, other: Result) -> bool:
    """Whether they can be the same game."""
    if one.record and other.record and one.record["moves"] != other.record["moves"]:
        return False
    fields = ("end", "cards_home", "moves", "invalid_replies", "move")
    return all(getattr(one, field) == getattr(other, field) for field in fields)


@contextlib.contextmanager
def _known(entry: Entry) -> Iterator[dict[str, Any]]:
    """Gives an entry without its empty values, and refuses it if reading it fails."""
    try:
        yield {key: value for key, value in entry.items() if value is not None}
    except SolitaireError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        which = f"the result of deal {entry['deal']}" if "deal" in entry else "an entry"
        raise FormatError(f"{which} is damaged, or is not one of `evaluate`: {problem}") from None


def _check_settings(entry: Entry, match: Match, setups: set[str]) -> None:
    report = match.report
    named = isinstance(entry["rules"], str)
    rules = migrations.rules_named(entry["rules"]) if named else as_rules(entry["rules"])
    pairs = {key: (entry[key], ours) for key, ours in settings_of(report).items() if key in entry}
    pairs["prompt_version"] = migrations.prompt_version_of(entry), report.prompt_version
    for key, (stored, ours) in {"rules": (rules, report.rules), **pairs}.items():
        if stored != ours:
            setting = "step limit" if key == "max_episode_steps" else key.replace("_", " ")
            raise SolitaireError(
                f"the games of {report.agent} had {setting} {stored}, and this run has {ours}, "
                + _NOT_RESUMED
            )
    if "setup" in entry and entry["setup"] not in setups:
        raise SolitaireError(
            f"the games of {report.agent} had other weights or code, another seed or another "
            f"step limit, {_NOT_RESUMED}"
        )


def _earlier_setups(match: Match) -> set[str]:
    report, name, states = match.report, name_of(match.player), match.options.review_states
    shipped = migrations.is_shipped(name, report.settings["weights"])
    source = name if shipped else match.source or name
    model = None if shipped else find_model(source)
    limit = report.max_episode_steps
    return migrations.earlier_setups(source, model, report.rules, report.seed, limit, states)


def _from_record(entry: Entry, match: Match) -> Result:
    """Its moves are played again. It does not hold the time."""
    with _known(entry) as record:
        game = Game.from_record(record)
        moves = len(game.history)
        unused = match.options.step_limit - moves if record["end"] == "step limit" else 0
        row = {"illegal_actions": unused, **record, **reply_counts(record, moves)}
        if match.options.puzzles:
            row |= {"deal": record["puzzle"], "move": str(game.history[0]) if moves else None}
    row |= {"cards_home": game.cards_home, "moves": moves}
    return _from_row(row, match)._replace(record=record)


def _from_row(entry: Entry, match: Match) -> Result:
    with _known(entry) as row:
        review = {key: row.get(key) for key in REVIEW_COLUMNS} | {"avoid_repeats": True}
        game = Result(
            int(row["deal"]),
            one_of("end", row["end"], ENDS),
            cards_home=int(row["cards_home"]),
            moves=int(row["moves"]),
            illegal_actions=int(row["illegal_actions"]),
            seconds=float(str(row["seconds"]).replace(",", ".")) if "seconds" in row else None,
            invalid_replies=int(row.get("invalid_replies", 0)),
            unanswered_replies=int(row.get("unanswered_replies", 0)),
            review=Review.from_dict(review) if match.options.review and "finding" in row else None,
            move=row.get("move") if match.options.puzzles else None,
        )
        if not row.get("won", game.won) == game.won == is_win(match.report, game):
            raise ValueError(f"its end is {game.end!r}, but its won, cards_home or move disagrees")
    steps, agent = game.moves + game.illegal_actions, match.report.agent
    if migrations.had_other_step_limit(game.end, steps, match.options.step_limit):
        raise SolitaireError(f"the games of {agent} had another step limit, {_NOT_RESUMED}")
    return game

"""An evaluation's files of rows and of records, and which of their games a resumed run keeps."""

import contextlib
import functools
import hashlib
import itertools
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, Game, Review, SolitaireError
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.rules import as_rules, hashed_rules
from solitaire_env.support.checks import one_of
from solitaire_env.support.files import check_version, error_context

from ..jobs.interrupts import uninterrupted
from ..loading import built_in
from ..players.base import checksum
from ..players.records import prompt_version_of
from ..storage.finding import find_model
from ..storage.results import Entry, ResultFile, as_cell, rows_format
from .options import Options
from .playing import Match
from .report import ENDS, REPORT_FORMAT, Result

_NOT_RESUMED = "so they cannot be resumed. Write to another file, or use --overwrite"


class Outputs:
    """Both files are optional. Each stored game says what decided it, and nothing is guessed."""

    def __init__(
        self, matches: Sequence[Match], groups: Mapping[str, Sequence[str]], options: Options
    ) -> None:
        self._matches, self._options, out = matches, options, options.out
        self._rows = None if out is None else ResultFile(out, rows_format(out))
        self._records = None if isinstance(options.records, bool) else ResultFile(options.records)
        self.files = [file for file in (self._records, self._rows) if file]
        self._method_of = {name: {"method": key} for key, each in groups.items() for name in each}
        self._settings = {match: _settings_of(match) for match in matches if self.files}
        self._stored: dict[tuple[ResultFile | None, Match], dict[int, dict[str, Any]]] = {}
        paths = [file.path.resolve() for file in self.files]
        if len(set(paths)) < len(paths):
            raise SolitaireError("two outputs name the same file")
        for source in filter(None, (match.source for match in matches)):
            if Path(source).expanduser().resolve() in paths:
                raise SolitaireError(f"{source} is both a player and an output")

    @contextlib.contextmanager
    def writing(self) -> Iterator[dict[str, dict[int, Result]]]:
        """Lock the files, and give the games that need not be played, by player and by deal."""
        with contextlib.ExitStack() as stack:
            for file in self.files:
                stack.enter_context(file.writing())
            for file in (file for file in reversed(self.files) if file.holds_anything):
                if self._options.resume:
                    self._read(file)
                elif self._options.overwrite:
                    os.truncate(file.path, 0)
                else:
                    raise SolitaireError(
                        f"{file.path} is not empty: add --resume (resume=True) to keep its games "
                        "and play the rest, or --overwrite (overwrite=True) to start again"
                    )
            results = {match.name: self._kept(match) for match in self._matches}
            for file in self.files:
                file.resume()
            for match in self._matches:
                self._complete(match, results[match.name])
            yield results

    def _complete(self, match: Match, games: dict[int, Result]) -> None:
        """Make the rows and the reviews that are missing, from the stored records."""
        rows = self._stored.get((self._rows, match), {})
        for deal, game in games.items():
            if unreviewed := self._options.review and game.review is None:
                games[deal] = game._replace(
                    review=match.review(Game.from_record(game.record or {}))
                )
            if unreviewed or (self._rows and deal not in rows):
                with uninterrupted():
                    self.add(match, games[deal])

    def add(self, match: Match, game: Result) -> None:
        """The record goes first, since a row can be made from it after a kill between the two."""
        for file in self.files:
            report = match.report([game])
            if file is self._rows:
                entry = report.rows[0] | self._method_of.get(match.name, {})
            else:
                entry = report.records[0]
            stored = self._stored.get((file, match), {}).get(game.deal)
            if stored is None:
                place = self._matches.index(match), self._place_of(game.deal)
                file.add(entry | self._settings[match], place)
            elif file is self._rows or stored["moves"] != entry["moves"]:
                # It has gained a review, or was played again for its record.
                seconds = {"seconds": stored["seconds"]} if "seconds" in stored else {}
                file.update(stored, entry | seconds)

    def _place_of(self, deal: int) -> int:
        deals = self._matches[0].deals
        return deals.index(deal) if isinstance(deals, range) else self._places[deal]

    @functools.cached_property
    def _places(self) -> dict[int, int]:
        return {deal: place for place, deal in enumerate(self._matches[0].deals)}

    def _read(self, file: ResultFile) -> None:
        """Find each player's stored games, and refuse any that were played with other settings."""
        entries, is_rows = file.read(), file is self._rows
        by_name = {name: match for match in self._matches for name in _spellings(match.name)}
        setups = {match: _earlier_setups(match) for match in self._matches}
        # Releases up to 0.2.0 knew a player by its `setup`, whatever its name in the file.
        by_setup = {setup: m for m in self._matches if m.source for setup in setups[m]}
        with error_context(file.path):
            for entry in entries:
                with _refusing_damage(entry):
                    check_version("a result", int(entry["format"]), REPORT_FORMAT)
                    if isinstance(entry["moves"], list) == is_rows or "verdict" in entry:
                        raise FormatError(f"this is not a file of {'rows' if is_rows else 'games'}")
                    name = entry["agent"] if is_rows else entry.get("agent")
                    if match := by_name.get(name) or by_setup.get(entry.get("setup", "")):
                        self._check_settings(entry, match, setups[match])
                        games = self._stored.setdefault((file, match), {})
                        first = games.setdefault(int(entry["deal"]), entry)
                        if any(first[key] != entry[key] for key in ("end", "moves")):
                            raise FormatError(f"{name} has two games of deal {entry['deal']}")

    def _check_settings(self, entry: Entry, match: Match, setups: set[str]) -> None:
        rules = entry["rules"] if isinstance(entry["rules"], str) else as_rules(entry["rules"])
        pairs = {
            "rules": (rules, self._options.rules),
            "prompt version": (prompt_version_of(entry), match.player.prompt_version),
            **{key: (entry.get(key), value) for key, value in self._settings[match].items()},
        }
        for key, (stored, ours) in pairs.items():
            is_known = stored not in (None, "") or key == "prompt version"
            if is_known and str(stored) != str(ours):
                setting = "step limit" if key == "max_episode_steps" else key
                raise SolitaireError(
                    f"the games of {match.name} had {setting} {stored}, and this run has {ours}, "
                    + _NOT_RESUMED
                )
        if entry.get("setup") and entry["setup"] not in setups:
            raise SolitaireError(
                f"the games of {match.name} had other weights or code, another seed or another "
                f"step limit, {_NOT_RESUMED}"
            )

    def _kept(self, match: Match) -> dict[int, Result]:
        """The stored games that have a record, or else a row with all that this run asks for."""
        rows, records = (self._stored.get((f, match), {}) for f in (self._rows, self._records))
        kept = {}
        for deal in match.deals if rows or records else ():
            row, record = rows.get(deal), records.get(deal)
            is_enough = row and (row.get("finding") or not self._options.review)
            if record or (is_enough and not self._options.records):
                with _refusing_damage(row or record or {}):
                    kept[deal] = _result(row or _row_of(record or {}, match), record, match)
        return kept


def _settings_of(match: Match) -> dict[str, Any]:
    """The keys that its stored games gain. A letter keeps a checksum from passing for a number."""
    options, weights = match.options, match.player.checksum()
    return {
        "seed": options.seed,
        "max_episode_steps": options.step_limit,
        "weights": f"w{weights}" if weights else "none",
    }


def _spellings(name: str) -> tuple[object, ...]:
    return name, as_cell(name)


@contextlib.contextmanager
def _refusing_damage(entry: Entry) -> Iterator[None]:
    try:
        yield
    except SolitaireError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        which = f"the result of deal {entry['deal']}" if "deal" in entry else "an entry"
        raise FormatError(f"{which} is damaged, or is not one of `evaluate`: {problem}") from None


def _row_of(record: Entry, match: Match) -> Entry:
    """What a record tells of its row. It does not hold the time."""
    game = Game.from_record(record)
    unused = match.options.step_limit - len(game.history) if record["end"] == "step limit" else 0
    counts = {"cards_home": game.cards_home, "moves": len(game.history), "seconds": None}
    return {"illegal_actions": unused, **record, **counts}


def _result(row: Entry, record: dict[str, Any] | None, match: Match) -> Result:
    """From JSON values, or from CSV cells as a spreadsheet may have saved them."""
    known = {key: value for key, value in row.items() if value not in (None, "")}
    result = Result(
        int(row["deal"]),
        one_of("end", row["end"], ENDS),
        cards_home=int(row["cards_home"]),
        moves=int(row["moves"]),
        illegal_actions=int(row["illegal_actions"]),
        seconds=float(str(known["seconds"]).replace(",", ".")) if "seconds" in known else None,
        invalid_replies=int(known.get("invalid_replies", 0)),
        unanswered_replies=int(known.get("unanswered_replies", 0)),
        record=record,
        review=_review(known) if match.options.review and "finding" in known else None,
    )
    # Rows that `Report.save` wrote do not name their step limit, but may show it.
    steps, limit = result.moves + result.illegal_actions, match.options.step_limit
    if steps > limit or (result.end == "step limit" and steps < limit):
        raise SolitaireError(f"the games of {match.name} had another step limit, {_NOT_RESUMED}")
    return result.with_replies(row)


def _review(row: Entry) -> Review:
    fields = {key: row.get(key) for key in ("finding", "move", "cause", "better")}
    for key in ("move_number", "winnable_after"):
        fields[key] = int(row[key]) if key in row else None
    for key in ("exact", "hindsight"):
        fields[key] = str(row.get(key)).lower() in ("1", "true")
    return Review.from_dict(fields | {"avoid_repeats": True})


def _earlier_setups(match: Match) -> set[str]:
    """The `setup` checksums that releases 0.1.0 and 0.2.0 could have stored for this match."""
    options, source = match.options, match.source or match.name
    module = source.rpartition(":")[0]
    module = module if module.endswith(".py") else getattr(sys.modules.get(module), "__file__", "")
    if agent := built_in(source.strip().lower()):
        source = agent.name
    elif match.source and (path := find_model(source)):
        source = hashlib.blake2b(path.read_bytes()).hexdigest()
    elif module and os.path.isfile(module):
        source += f" {hashlib.blake2b(Path(module).read_bytes()).hexdigest()}"
    rules, seed, limit = hashed_rules(options.rules), options.seed, options.step_limit
    reviews = None, Options.review_states, options.review_states
    return {
        "s" + checksum([json.dumps(["0.1.0", rules, source, kind, seed, limit, review])])
        for kind, review in itertools.product(KINDS, reviews)
    }

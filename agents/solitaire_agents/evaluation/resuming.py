"""The files of `solitaire evaluate`, which are kept up to date so that a run can resume."""

import contextlib
import hashlib
import json
import shutil
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import Review, __version__, write_records
from solitaire_env.support.checks import one_of
from solitaire_env.support.files import atomic_write, warn_if_in_use

from ..loading import fingerprint
from ..storage.locks import sole_writer
from .compare import Comparison
from .evaluate import EvalSettings
from .named_player import NamedPlayer
from .report import END_NAMES, Result
from .rows import check_rows_path, save_rows
from .salvage import read_damaged, whole_csv_rows, whole_objects

_SECONDS_BETWEEN_SAVES = 2
_PLAY_FOR_EACH_SAVE = 20  # times as long as the last save took


class ResultFiles:
    """A file of rows and one of records, each optional. With rows, earlier games are taken over.

    Every row and record has a `setup`: a checksum of the player and of the settings that decide
    a game. Only games of the same setup are taken over, so a retrained player starts again.
    """

    def __init__(
        self,
        rows: Path | None,
        records: Path | None,
        settings: EvalSettings,
        players: Sequence[NamedPlayer],
    ) -> None:
        self._rows, self._records, self._settings = rows, records, settings
        # A pipe or a device cannot be read back, and must be written only once.
        streams = any(path and path.exists() and not path.is_file() for path in (rows, records))
        self._resumable = rows if not streams else None
        self._setups = {named.name: _setup(settings, named) for named in players}
        self._needs_backup = False
        self._next_save = 0.0

    @contextlib.contextmanager
    def opened(self) -> Iterator[dict[str, dict[int, Result]]]:
        """Keep other runs away, and give the stored games of each player, by deal."""
        if (path := self._resumable) is None:
            yield {name: {} for name in self._setups}
            return
        with sole_writer(path, f"another run is writing to {path}"):
            stored = self._read(path)
            yield {name: stored[setup] for name, setup in self._setups.items()}

    def save_if_due(self, comparison: Callable[[], Comparison]) -> None:
        """Save often enough that a kill loses little, and seldom enough to cost little."""
        if self._resumable and (began := time.monotonic()) >= self._next_save:
            with warn_if_in_use():
                self.save(comparison())
            now = time.monotonic()
            self._next_save = now + max(_SECONDS_BETWEEN_SAVES, _PLAY_FOR_EACH_SAVE * (now - began))

    def save(self, comparison: Comparison) -> None:
        """Replace the files with the games so far. One that fails does not stop the other."""
        try:
            if self._rows is not None:
                self._back_up(self._rows)
                save_rows(self._rows, [self._marked(row) for row in comparison.rows])
        finally:
            if self._records is not None:
                records = (r for report in comparison.reports.values() for r in report.records)
                write_records(self._records, map(self._marked, records))

    def _marked(self, game: dict[str, Any]) -> dict[str, Any]:
        return game | {"setup": self._setups[game["agent"]]}

    def _read(self, path: Path) -> dict[str, dict[int, Result]]:
        records = {}
        if self._records is not None:
            found = whole_objects(read_damaged(self._records))
            records = {(str(r.get("setup")), str(r.get("deal"))): r for r in found if "moves" in r}
        deals = self._settings.deals
        wanted = deals if isinstance(deals, range) else set(deals)
        stored: dict[str, dict[int, Result]] = {setup: {} for setup in self._setups.values()}
        text = read_damaged(path)
        ours = others = 0
        for row in (whole_csv_rows if check_rows_path(path) == ".csv" else whole_objects)(text):
            setup = str(row.get("setup"))
            result = _result(row, records.get((setup, str(row.get("deal")))))
            if result is None or setup not in stored or result.deal not in wanted:
                # A line that was cut within its last cell is no game of another setup.
                others += not any(known.startswith(setup) for known in stored.keys() - {setup})
                continue
            ours += 1
            has_review = (result.review is None) == (self._settings.review_states is None)
            if has_review and (result.record is not None or self._records is None):
                stored[setup].setdefault(result.deal, result)
        self._needs_backup = bool(others or (text.strip() and not ours))
        return stored

    def _back_up(self, path: Path) -> None:
        if self._needs_backup and path.exists():
            with path.open("rb") as old, atomic_write(f"{path}.bak") as backup:
                shutil.copyfileobj(old, backup)
            warnings.warn(
                f"{path} held something besides this run's games, and is kept as {path}.bak",
                stacklevel=1,
            )
        self._needs_backup = False


def _setup(settings: EvalSettings, named: NamedPlayer) -> str:
    player = named.name if named.source is None else fingerprint(named.source)
    deciding = [__version__, settings.rules.to_dict(), player, named.observation, settings.seed]
    deciding += [settings.step_limit, settings.review_states]
    # The letter keeps a spreadsheet from taking it for a number.
    return "s" + hashlib.blake2b(json.dumps(deciding).encode(), digest_size=6).hexdigest()


def _result(row: Mapping[str, Any], record: dict[str, Any] | None) -> Result | None:
    """The game of a row of JSON values or of CSV cells, if the row makes sense."""
    try:
        deal, *counts = (
            int(row[key]) for key in ("deal", "cards_home", "moves", "illegal_actions")
        )
        end = one_of("end", row["end"], END_NAMES.values())
        seconds = float(str(row["seconds"]).replace(",", "."))
        review = _review(row) if row.get("finding") else None
        return Result(deal, end, counts[0], counts[1], counts[2], seconds, record, review)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _review(row: Mapping[str, Any]) -> Review:
    fields = {key: row[key] or None for key in ("finding", "move", "cause", "better")}
    for key in ("move_number", "winnable_after"):
        fields[key] = None if row[key] in (None, "") else int(row[key])
    for key in ("exact", "hindsight"):
        fields[key] = str(row[key]).lower() in ("1", "true")
    return Review.from_dict(fields | {"avoid_repeats": True})

"""A run's folder, read without torch. docs/formats.md describes its files."""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import FormatError, SolitaireError
from solitaire_env.support.files import check_version, error_context, read_text, write_text

from ..figures import history_figure
from .migrations import migrate_settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 3
SETTINGS, PROGRESS, CHECKPOINT = "run.json", "progress.csv", "checkpoint.npz"
BEST, LAST = "best.npz", "last.npz"
COLUMNS = ("steps", "seconds", "games", "win_rate", "cards_home", "validation_win_rate")
_MAX_SETTINGS_BYTES, _MAX_PROGRESS_BYTES = 50_000_000, 200_000_000


class History(dict[str, NDArray[np.float64]]):
    """The columns of progress.csv, as `pandas.DataFrame` takes them. An empty cell is NaN."""

    def plot(self, x: str = "steps") -> "Figure":
        """Win rate and cards home against `steps`, `seconds` or `games`."""
        return history_figure(self, x)


class Run:
    """A folder that `train` wrote. `load_agent` and `evaluate` take it as its best weights."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        #: The rules, the policy, the seed, the budget, the hyperparameters and the versions.
        self.settings = _read_settings(self.path)
        #: The class that `train` was given as `network`. A folder alone has none.
        self.network: type | None = None
        #: Likewise, the class that it was given as `algorithm`.
        self.algorithm: type | None = None

    @property
    def history(self) -> History:
        """The learning curve: a dict with an array for each column of progress.csv."""
        return read_history(self.path / PROGRESS)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"


def latest_save(folder: Path) -> Path | None:
    """The file that a run goes on from: its checkpoint, or else whatever weights it still has."""
    files = (folder / name for name in (CHECKPOINT, LAST, BEST))
    return next((file for file in files if file.exists()), None)


def weights_in(folder: Path) -> Path:
    """The best weights of a run, or its latest if none have been validated."""
    if (folder / SETTINGS).exists():
        _read_settings(folder)
    for name in (BEST, LAST):
        if (folder / name).is_file():
            return folder / name
    raise SolitaireError(f"{folder} is not a trained run's folder: it has no {BEST} or {LAST}")


def _read_settings(folder: Path) -> dict[str, Any]:
    path = folder / SETTINGS
    if not path.is_file():
        raise SolitaireError(f"{folder} is not a run's folder: it has no {SETTINGS}")
    text = read_text(path, _MAX_SETTINGS_BYTES)
    with error_context(path):
        try:
            settings = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"the run's settings are damaged ({error})") from None
        if not isinstance(settings, dict):
            raise FormatError("the run's settings are damaged: they are not a JSON object")
        check_version("the run", settings.get("format"), FORMAT)
    migrate_settings(settings)
    return settings


def write_history(path: Path, rows: Iterable[Mapping[str, float]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, text.getvalue())


def read_history(path: Path) -> History:
    """Also reads the file as a spreadsheet saves it, with semicolons and decimal commas."""
    lines = read_text(path, _MAX_PROGRESS_BYTES).splitlines() if path.exists() else []
    separator = next((mark for mark in ";\t" if lines and mark in lines[0]), ",")
    with error_context(path):
        try:
            rows = list(csv.DictReader(lines, delimiter=separator))
            return History(
                (name, np.array([float((row[name] or "nan").replace(",", ".")) for row in rows]))
                for name in COLUMNS
            )
        except (KeyError, ValueError, csv.Error) as error:
            raise FormatError(f"not a run's progress, or damaged ({error!r})") from None

"""A run's folder, read without torch. docs/formats.md describes its files."""

import json
import os
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, SolitaireError
from solitaire_env.support.files import check_version, error_context, read_text

from .history import History, read_history

FORMAT = 1
SETTINGS, PROGRESS, CHECKPOINT = "run.json", "progress.csv", "checkpoint.npz"
BEST, LAST = "best.npz", "last.npz"
_MAX_BYTES = 50_000_000


class Run:
    """A folder that `train` wrote. `load_agent` and `evaluate` take it as its best weights."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        #: The rules, the policy, the seed, the budget, the hyperparameters and the versions.
        self.settings = _read_settings(self.path)

    @property
    def history(self) -> History:
        """The learning curve: a dict with an array for each column of progress.csv."""
        return read_history(self.path / PROGRESS)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"


def find_model(name: str) -> Path | None:
    """The file that a path stands for. Stable-Baselines3 lets people leave out `.zip`."""
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        return _weights_in(Path(path))
    return next((Path(file) for file in (path, f"{path}.zip") if os.path.isfile(file)), None)


def _weights_in(folder: Path) -> Path:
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
    text = read_text(path, _MAX_BYTES)
    with error_context(path):
        try:
            settings = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"the run's settings are damaged ({error})") from None
        if not isinstance(settings, dict):
            raise FormatError("the run's settings are damaged: they are not a JSON object")
        check_version("the run", settings.get("format"), FORMAT)
    return settings

"""All that a run needs to go on, as one weights file, so that a kill cannot leave it half saved."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from solitaire_env import FormatError, SolitaireError

from ..common.arrays import arrays_of, load_arrays, to_array
from ..common.trainer import Trainer
from ..storage import runs
from ..storage.weights import Weights


@dataclasses.dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    games: int = 0
    #: The rows of progress.csv.
    rows: list[dict[str, float]] = dataclasses.field(default_factory=list)


def save_checkpoint(path: Path, weights: Weights, trainer: Trainer, progress: Progress) -> None:
    arrays = {f"network/{name}": array for name, array in arrays_of(trainer.network).items()}
    for index, moments in trainer.optimizer.state_dict()["state"].items():
        arrays |= {f"optimizer/{index}/{name}": to_array(value) for name, value in moments.items()}
    card = weights.card | {"progress": dataclasses.asdict(progress)}
    Weights(card, arrays, weights.probe).write(path)


def restore(trainer: Trainer, saved: Weights) -> None:
    """Put a trainer back to its latest save. From weights alone, its optimizer starts afresh."""
    if "progress" in saved.card:
        load_arrays(trainer.network, _under("network/", saved))
        optimizer = trainer.optimizer.state_dict()
        with _damage_explained():
            for name, array in _under("optimizer/", saved).items():
                index, moment = name.split("/")
                optimizer["state"].setdefault(int(index), {})[moment] = torch.tensor(array)
            trainer.optimizer.load_state_dict(optimizer)
    else:
        trainer.start_from(saved)
    trainer.after_resuming(saved)


def progress_of(saved: Weights, folder: Path) -> Progress:
    """How far a run had come at its latest save."""
    with _damage_explained():
        if "progress" in saved.card:
            return Progress(**saved.card["progress"])
        return _progress_until(saved.card["steps"], saved.card["seconds"], folder)


@contextlib.contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except SolitaireError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise FormatError(f"the checkpoint is damaged ({error!r})") from None


def _under(prefix: str, saved: Weights) -> dict[str, Any]:
    names = (name for name in saved.arrays if name.startswith(prefix))
    return {name.removeprefix(prefix): saved.arrays[name] for name in names}


def _progress_until(steps: int, seconds: float, folder: Path) -> Progress:
    history = runs.read_history(folder / runs.PROGRESS)
    rows = [
        {name: value for name, value in zip(history, row, strict=True) if not math.isnan(value)}
        for row in zip(*(column.tolist() for column in history.values()), strict=True)
    ]
    rows = [row | {key: int(row[key]) for key in ("steps", "games")} for row in rows]
    rows = [row for row in rows if row["steps"] <= steps]
    return Progress(steps, seconds, int(rows[-1]["games"]) if rows else 0, rows)

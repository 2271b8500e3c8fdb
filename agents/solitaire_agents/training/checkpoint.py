"""All that a run needs to go on, as one weights file, so that a kill cannot leave it half saved."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import torch

from solitaire_env import FormatError, SolitaireError

from ..common.trainer import Trainer, load_arrays
from ..storage import runs
from ..storage.weights import Weights


@dataclasses.dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    games: int = 0
    #: The rows of progress.csv.
    rows: list[dict[str, float]] = dataclasses.field(default_factory=list)


def save_checkpoint(path: Path, card: dict[str, Any], trainer: Trainer, progress: Progress) -> None:
    tensors = {f"network/{name}": value for name, value in trainer.network.state_dict().items()}
    for index, moments in trainer.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    Weights(card | {"progress": dataclasses.asdict(progress)}, arrays).write(path)


def latest_save(folder: Path) -> Path | None:
    """The file that a run goes on from: its checkpoint, or else whatever weights it still has."""
    files = (folder / name for name in (runs.CHECKPOINT, runs.LAST, runs.BEST))
    return next((file for file in files if file.exists()), None)


def restore(trainer: Trainer, saved: Weights, folder: Path) -> Progress:
    """Put a trainer back to a `latest_save`. From weights alone, its optimizer starts afresh."""
    try:
        if "progress" not in saved.card:
            trainer.start_from(saved)
            return _progress_until(saved.card["steps"], saved.card["seconds"], folder)
        load_arrays(trainer.network, _under("network/", saved))
        optimizer = trainer.optimizer.state_dict()
        for name, array in _under("optimizer/", saved).items():
            index, moment = name.split("/")
            optimizer["state"].setdefault(int(index), {})[moment] = torch.tensor(array)
        trainer.optimizer.load_state_dict(optimizer)
        return Progress(**saved.card["progress"])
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

"""Drives an algorithm through its budget: logging, validating and saving as it goes."""

import contextlib
import dataclasses
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from solitaire_env import SolitaireError
from solitaire_env.support.files import naming_failures, write_text

from ..algorithms.base import attributes_of
from ..algorithms.env import Counts
from ..algorithms.workers import Workers
from ..jobs.chunks import progress_bar
from ..jobs.processes import WorkerLostError
from ..networks.files import weights_of
from ..storage import runs
from ..storage.weights import Weights, new_card, read_weights
from .checkpoint import Progress, state_of
from .learner import Job, Learner

_SAVE_SECONDS = 10
# progress.csv gets a row, and the weights are validated, this many times in a long run.
_ROWS, _VALIDATIONS = 200, 5
_GAMES_A_ROW = 100
# The least training between validations. A brief run finishes too few games for a curve, so its
# validations, which are small, are its curve.
_STEPS_A_VALIDATION, _STEPS_A_BRIEF_VALIDATION = 1_500_000, 4096
_LARGEST_WEIGHT = 1e6


class Training:
    """The first process of a run, and the only one that logs, validates and saves."""

    def __init__(self, job: Job, progress: Progress, path: Path, workers: Workers) -> None:
        self._settings, self._progress = job.settings, progress
        self._path, self._workers = path, workers
        self._learner = Learner(workers.broadcast(job), workers)
        self._best: tuple[float, float] | None = None

    @property
    def _done(self) -> float:
        return self._settings.share_done(self._progress.steps, self._progress.seconds)

    def run(self, *, shown: bool) -> None:
        rows, logs = self._progress.rows, self._path / "tensorboard"
        if self._done >= 1 and rows and "validation_win_rate" in rows[-1]:
            if not (self._path / runs.BEST).exists():
                self._validate()
            return
        self._save()
        # After the first save, so that a folder with settings always has weights to resume from.
        settings = self._settings
        write_text(self._path / runs.SETTINGS, json.dumps(settings.to_dict(), indent=2) + "\n")
        learner = settings.network.__name__ if settings.network else settings.policy
        title = f"{settings.rules}, {learner}"
        with (
            naming_failures(logs),
            # `purge_step` hides what a killed run logged after its last checkpoint.
            contextlib.closing(
                SummaryWriter(str(logs), purge_step=self._progress.steps + 1)
            ) as log,
            progress_bar(title, 100, shown=shown) as show,
        ):
            try:
                self._learn(log, show, _say if shown else lambda line: None)
            except (KeyboardInterrupt, WorkerLostError):
                self._save()
                raise
        self._save()

    def _learn(
        self, writer: SummaryWriter, show: Callable[[int, str], None], say: Callable[[str], None]
    ) -> None:
        progress, recent = self._progress, Counts()
        began = None
        saved_at, logged_at = progress.seconds, self._done
        validated_at, validated_steps = self._done, progress.steps
        between = _STEPS_A_BRIEF_VALIDATION if self._settings.is_brief else _STEPS_A_VALIDATION
        note = validation = ""
        finished = False
        while not finished:
            counts, losses, win_rate_is_biased = self._learn_once()
            if began is None:  # the first stretch may compile kernels, which the budget leaves out
                began = time.monotonic() - progress.seconds
            recent += counts
            progress.steps += counts.steps
            progress.games += counts.games
            progress.seconds = time.monotonic() - began
            finished = self._done >= 1
            validating = finished or (
                self._done - validated_at >= 1 / _VALIDATIONS
                and progress.steps - validated_steps >= between
                and self._done < 1 - 0.5 / _VALIDATIONS
            )
            has_rate = recent.scored >= _GAMES_A_ROW and not win_rate_is_biased
            if validating or (has_rate and self._done - logged_at >= 1 / _ROWS):
                row = self._row(recent if has_rate else None)
                if has_rate:
                    note = f", won {row['win_rate']:.1%}"
                if validating:
                    show(int(100 * min(self._done, 1)), f"{progress.steps:,} steps, validating")
                    row["validation_win_rate"] = self._validate()
                    if self._settings.is_brief:  # or validating could take its whole budget
                        began = time.monotonic() - progress.seconds
                    validation = f", validation {row['validation_win_rate']:.1%}"
                    validated_at, validated_steps = self._done, progress.steps
                    say(f"{progress.steps:,} steps{note}{validation}")
                progress.rows.append(row)
                _log(writer, row, losses)
                if has_rate:
                    recent, logged_at = Counts(), self._done
            if progress.seconds - saved_at >= _SAVE_SECONDS:
                self._save()
                saved_at = progress.seconds
            show(int(100 * min(self._done, 1)), f"{progress.steps:,} steps{note}{validation}")

    def _learn_once(self) -> tuple[Counts, dict[str, float], bool]:
        """As `Learner.learn`, for all the processes. The losses are those of the first."""
        try:
            results = self._learner.on_all("learn", min(self._done, 1))
        except (ValueError, RuntimeError, IndexError):  # what torch and NumPy make of NaN
            self._check_converging()
            raise
        self._check_converging()
        counts, losses, is_biased = zip(*results, strict=True)
        return sum(counts, Counts()), losses[0], any(is_biased)

    def _check_converging(self) -> None:
        modules = attributes_of(self._learner.algorithm, nn.Module).values()
        parameters = (p for module in modules for p in module.parameters() if p.requires_grad)
        if not all((weights.abs() < _LARGEST_WEIGHT).all() for weights in parameters):
            raise SolitaireError(
                f"training diverged after {self._progress.steps:,} steps. {self._path} keeps its "
                "last good checkpoint: resume with a lower learning_rate or reward_scale"
            ) from None

    def _row(self, recent: Counts | None) -> dict[str, float]:
        progress = self._progress
        row = {
            "steps": progress.steps,
            "seconds": round(progress.seconds, 1),
            "games": progress.games,
        }
        if recent:
            row["win_rate"] = round(recent.wins / recent.scored, 4)
            row["cards_home"] = round(recent.cards_home / recent.scored, 2)
        return row

    def _weights(self) -> Weights:
        settings, progress, algorithm = self._settings, self._progress, self._learner.algorithm
        card = new_card(
            settings.rules,
            settings.policy,
            settings=settings.for_card(),
            steps=progress.steps,
            seconds=round(progress.seconds),
            began_by_imitation=algorithm.is_taught,
            reward_scale=settings.hyperparameters.reward_scale,
        )
        return weights_of(algorithm.network, settings.network and settings.spec, card)

    def _validate(self) -> float:
        """The win rate of the present weights, which become the best if they beat it."""
        best, deals = self._path / runs.BEST, self._settings.validation_deals
        if self._best is None and best.exists():
            self._best = self._score(read_weights(best))
        weights = self._weights()
        score = self._score(weights)
        if self._best is None or score >= self._best:
            weights.card["validation"] = {"deals": f"{deals[0]}:{deals.stop}", "win_rate": score[0]}
            weights.write(best)
            self._best = score
        return score[0]

    def _score(self, weights: Weights) -> tuple[float, float]:
        """The win rate on the validation deals, and the mean of the cards home."""
        games = [game for part in self._learner.on_all("score", weights) for game in part]
        return tuple(np.mean(games, axis=0).tolist())

    def _save(self) -> None:
        self._check_converging()
        weights, path = self._weights(), self._path
        card = weights.card | {"progress": dataclasses.asdict(self._progress)}
        state = state_of(self._learner.algorithm)
        dataclasses.replace(weights, card=card, state=state).write(path / runs.CHECKPOINT)
        weights.write(path / runs.LAST)
        runs.write_history(path / runs.PROGRESS, self._progress.rows)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _log(writer: SummaryWriter, row: dict[str, float], losses: dict[str, float]) -> None:
    scalars = {f"play/{name}": value for name, value in row.items() if name != "steps"}
    scalars |= {f"train/{name}": value for name, value in losses.items()}
    for name, value in scalars.items():
        writer.add_scalar(name, value, row["steps"])
    writer.flush()

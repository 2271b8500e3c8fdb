"""Drives an algorithm through its budget: logging, validating and saving as it goes."""

import contextlib
import dataclasses
import functools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from solitaire_env import SolitaireError
from solitaire_env.support.files import error_context, naming_failures, write_text
from solitaire_env.support.progress import progress_bar

from ..algorithms.base import attributes_of
from ..algorithms.env import Counts
from ..algorithms.workers import Workers
from ..jobs.interrupts import uninterrupted
from ..jobs.processes import WorkerLostError
from ..jobs.sending import dumps
from ..networks.files import weights_of
from ..storage import runs
from ..storage.weights import Weights, new_card, read_weights
from .checkpoint import Progress, state_of
from .learner import Job, Learner

Callback = Callable[[dict[str, float]], Any]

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

    def __init__(
        self, job: Job, progress: Progress, path: Path, workers: Workers, callback: Callback | None
    ) -> None:
        self._settings, self._progress = job.settings, progress
        self._path, self._workers, self._callback = path, workers, callback
        if workers.size > 1:
            with error_context("the run's classes cannot be sent to its workers"):
                workers.broadcast(dumps(job))
        self._learner = Learner(job, workers)
        self._best: tuple[float, float] | None = None
        self._has_saved = False
        self._losses: dict[str, float] = {}
        self._first_step, self._cleanup = progress.steps + 1, contextlib.ExitStack()

    @property
    def _done(self) -> float:
        return self._settings.share_done(self._progress.steps, self._progress.seconds)

    def run(self, *, shown: bool) -> None:
        validated = [row["steps"] for row in self._progress.rows if "validation_win_rate" in row]
        if self._done >= 1 and self._progress.steps in validated:
            if not (self._path / runs.BEST).exists():
                self._validate()
        else:
            with self._cleanup, progress_bar(self._settings.title, 100, shown=shown) as show:
                try:
                    self._learn(show, _say if shown else lambda line: None)
                except (KeyboardInterrupt, WorkerLostError) as error:
                    if self._progress.steps:
                        self._save()
                        if isinstance(error, WorkerLostError):
                            raise WorkerLostError(
                                f"{error}. The run is saved, and can resume"
                            ) from error
                    raise
            self._save()
        self._workers.broadcast(None)

    def _learn(self, show: Callable[[int, str], None], say: Callable[[str], None]) -> None:
        progress, recent = self._progress, Counts()
        began = None
        saved_at, logged_at = progress.seconds, self._done
        validated_at, validated_steps = self._done, progress.steps
        between = _STEPS_A_BRIEF_VALIDATION if self._settings.is_brief else _STEPS_A_VALIDATION
        note = validation = ""
        finished = False
        while not finished:
            counts, win_rate_is_biased = self._learn_once() if self._done < 1 else (Counts(), True)
            recent += counts
            progress.steps += counts.steps
            progress.games += counts.games
            if began is None:
                self._save()  # not before, so that a wrong algorithm leaves no folder in the way
                began = time.monotonic() - progress.seconds  # leaves out the compiling of kernels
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
                    recent, logged_at = Counts(), self._done
                if validating:
                    show(int(100 * min(self._done, 1)), f"{progress.steps:,} steps, validating")
                    row["validation_win_rate"] = self._validate()
                    if self._settings.is_brief:  # or validating could take its whole budget
                        began = time.monotonic() - progress.seconds
                    validation = f", validation {row['validation_win_rate']:.1%}"
                    validated_at, validated_steps = self._done, progress.steps
                    say(f"{progress.steps:,} steps{note}{validation}")
                self._log(row)
                finished |= self._is_stopped_by_callback(row)
            if progress.seconds - saved_at >= _SAVE_SECONDS:
                self._save()
                saved_at = progress.seconds
            show(int(100 * min(self._done, 1)), f"{progress.steps:,} steps{note}{validation}")

    def _learn_once(self) -> tuple[Counts, bool]:
        """As `Learner.learn`, for all the processes. The losses that it keeps are the first's."""
        steps_left = (self._settings.steps or sys.maxsize) - self._progress.steps
        try:
            results = self._learner.on_all("learn", self._done, steps_left)
        except (ValueError, RuntimeError, IndexError):  # what torch and NumPy make of NaN
            self._check_converging()
            raise
        self._check_converging()
        counts, losses, is_biased = zip(*results, strict=True)
        self._losses |= losses[0]
        return sum(counts, Counts()), any(is_biased)

    @functools.cached_property
    def _writer(self) -> SummaryWriter:
        # `purge_step` hides what a killed run logged after its last checkpoint.
        writer = SummaryWriter(str(self._path / "tensorboard"), purge_step=self._first_step)
        return self._cleanup.enter_context(contextlib.closing(writer))

    def _log(self, row: dict[str, float]) -> None:
        self._progress.rows.append(row)
        scalars = {f"play/{name}": value for name, value in row.items() if name != "steps"}
        scalars |= {f"train/{name}": value for name, value in self._losses.items()}
        with naming_failures(self._path / "tensorboard"):
            for name, value in scalars.items():
                self._writer.add_scalar(name, value, row["steps"])
            self._writer.flush()

    def _is_stopped_by_callback(self, row: dict[str, float]) -> bool:
        try:
            answer = self._callback and self._callback(self._losses | row)
        except (Exception, SystemExit):
            self._save()
            self._workers.broadcast(None)  # under torchrun, the script may go on to another run
            raise
        return isinstance(answer, bool | np.bool_) and not answer

    def _check_converging(self) -> None:
        modules = attributes_of(self._learner.algorithm, nn.Module).values()
        parameters = (p for module in modules for p in module.parameters() if p.requires_grad)
        if not all((weights.abs() < _LARGEST_WEIGHT).all() for weights in parameters):
            raise SolitaireError(
                f"training diverged after {self._progress.steps:,} steps: lower learning_rate or "
                f"reward_scale, or look for a NaN in your own loss. Any checkpoint in {self._path} "
                "is still good to resume from"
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

    @uninterrupted()
    def _save(self) -> None:
        self._check_converging()
        weights, path = self._weights(), self._path
        card = weights.card | {"progress": dataclasses.asdict(self._progress)}
        state = state_of(self._learner.algorithm)
        if not self._has_saved:  # first, so that a folder with weights always has their settings
            write_text(path / runs.SETTINGS, json.dumps(self._settings.to_dict(), indent=2) + "\n")
            self._has_saved = True
        dataclasses.replace(weights, card=card, state=state).write(path / runs.CHECKPOINT)
        weights.write(path / runs.LAST)
        runs.write_history(path / runs.PROGRESS, self._progress.rows)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)

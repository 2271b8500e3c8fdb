"""Drives a trainer through its budget: logging, validating and saving as it goes."""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from solitaire_env import SolitaireError
from solitaire_env.support.files import error_context, naming_failures, write_text

from ..common.distributed import Group
from ..common.trainer import TrainStats
from ..evaluation.evaluate import evaluate
from ..jobs.chunks import progress_bar
from ..jobs.processes import WorkerLostError
from ..registry import from_weights, policies
from ..storage import runs
from ..storage.weights import Weights, new_card, read_weights
from .checkpoint import Progress, progress_of, save_checkpoint
from .job import Job, learn_at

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

    def __init__(self, job: Job, path: Path, group: Group) -> None:
        self._settings, self._path, self._group = job.settings, path, group
        earlier = job.saved or job.start
        self._imitates = job.settings.recipe.is_taught or bool(
            earlier and earlier.card.get("began_by_imitation")
        )
        group.send(job)
        with error_context(path) if job.saved else contextlib.nullcontext():
            self._trainer = job.new_trainer(group)
            self._progress = progress_of(job.saved, path) if job.saved else Progress()
        self._best: tuple[float, float] | None = None

    @property
    def _done(self) -> float:
        return self._settings.share_done(self._progress.steps, self._progress.seconds)

    def run(self, *, shown: bool) -> None:
        rows, logs = self._progress.rows, self._path / "tensorboard"
        if self._done >= 1 and rows and "validation_win_rate" in rows[-1]:
            self._group.send(None)
            if not (self._path / runs.BEST).exists():
                self._validate()
            return
        self._save()
        # After the first save, so that a folder with settings always has weights to resume from.
        settings = self._settings
        write_text(self._path / runs.SETTINGS, json.dumps(settings.to_dict(), indent=2) + "\n")
        learner = settings.network.cls.__name__ if settings.network else settings.policy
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
        progress, recent = self._progress, TrainStats()
        began = None
        saved_at, logged_at = progress.seconds, self._done
        validated_at, validated_steps = self._done, progress.steps
        between = _STEPS_A_BRIEF_VALIDATION if self._settings.is_brief else _STEPS_A_VALIDATION
        between *= self._group.size  # the others wait while this one validates
        note = validation = ""
        finished = False
        while not finished:
            stats = self._learn_once()
            if began is None:  # the first stretch may compile kernels, which the budget leaves out
                began = time.monotonic() - progress.seconds
            recent.add(stats)
            progress.steps += stats.steps
            progress.games += stats.games
            progress.seconds = time.monotonic() - began
            if finished := self._done >= 1:
                self._group.send(None)
            validating = finished or (
                self._done - validated_at >= 1 / _VALIDATIONS
                and progress.steps - validated_steps >= between
                and self._done < 1 - 0.5 / _VALIDATIONS
            )
            has_rate = recent.scored >= _GAMES_A_ROW and not stats.only_quick_games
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
                _log(writer, row, recent.losses)
                if has_rate:
                    recent, logged_at = TrainStats(), self._done
            if progress.seconds - saved_at >= _SAVE_SECONDS:
                self._save()
                saved_at = progress.seconds
            show(int(100 * min(self._done, 1)), f"{progress.steps:,} steps{note}{validation}")

    def _learn_once(self) -> TrainStats:
        rate = self._settings.recipe.for_workers(self._group.size).rate_at(min(self._done, 1))
        self._group.send(rate)
        try:
            stats = learn_at(self._trainer, rate)
        except (ValueError, RuntimeError, IndexError):  # what torch and NumPy make of NaN
            self._check_converging()
            raise
        self._check_converging()
        stats.losses["learning_rate"] = rate
        return stats

    def _check_converging(self) -> None:
        parameters = (p for p in self._trainer.network.parameters() if p.requires_grad)
        if not all((weights.abs() < _LARGEST_WEIGHT).all() for weights in parameters):
            raise SolitaireError(
                f"training diverged after {self._progress.steps:,} steps. {self._path} keeps its "
                "last good checkpoint: resume with a lower learning_rate or reward_scale"
            ) from None

    def _row(self, recent: TrainStats | None) -> dict[str, float]:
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
        settings, progress = self._settings, self._progress
        card = new_card(
            settings.rules,
            settings.policy,
            policies()[settings.policy].player.versions,
            settings=settings.for_card(),
            steps=progress.steps,
            seconds=round(progress.seconds),
            began_by_imitation=self._imitates,
            reward_scale=getattr(settings.recipe, "reward_scale", 1.0),
        )
        return self._trainer.weights(card)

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
        network = self._settings.network and self._settings.network.cls
        agent = self._trainer.for_validation(from_weights("validation", weights, network))
        report = evaluate(self._settings.rules, agent, self._settings.validation_deals)
        return report.win_rate, report.mean_cards_home

    def _save(self) -> None:
        self._check_converging()
        weights, path = self._weights(), self._path
        save_checkpoint(path / runs.CHECKPOINT, weights, self._trainer, self._progress)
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

"""Drives a trainer through its budget: logging, validating and saving as it goes."""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from solitaire_env import SolitaireError
from solitaire_env.support.files import error_context, naming_failures, warn_if_in_use, write_text

from ..common.trainer import Setup, TrainStats
from ..evaluation.evaluate import evaluate
from ..jobs.chunks import progress_bar
from ..registry import from_weights, player_for, policies, trained_agent
from ..storage import runs
from ..storage.weights import Weights, new_card, read_weights
from .checkpoint import Progress, latest_save, restore, save_checkpoint
from .hardware import check_memory
from .settings import RunSettings

_SAVE_SECONDS = 10
# progress.csv gets a row, and the weights are validated, this many times in a long run.
_ROWS, _VALIDATIONS = 200, 5
_GAMES_A_ROW = 100
# The least training between validations. A brief run finishes too few games for a curve, so its
# validations, which are small, are its curve.
_STEPS_A_VALIDATION, _STEPS_A_BRIEF_VALIDATION = 1_500_000, 4096
_LARGEST_WEIGHT = 1e6


class Training:
    def __init__(
        self, settings: RunSettings, path: Path, device: torch.device, start: Weights | None
    ) -> None:
        self._settings, self._path = settings, path
        self._progress = Progress()
        file = latest_save(path)
        saved = read_weights(file) if file else None
        earlier = saved or start
        self._imitates = settings.recipe.is_taught or bool(
            earlier and earlier.card.get("began_by_imitation")
        )
        # A resumed run must not replay the deals that it began with.
        entropy = [settings.seed, saved.card.get("steps", 0) if saved else 0]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        recipe, rules = settings.recipe, settings.rules
        check_memory(recipe.least_memory(rules))
        self._player = player_for(earlier) if earlier else policies()[settings.policy].player
        teacher = trained_agent(recipe.teacher_name, rules) if recipe.teacher_name else None
        setup = Setup(rules, recipe, self._player, teacher, settings.deals, seed, device)
        self._trainer = recipe.trainer()(setup)
        if file and saved:
            with error_context(file):
                self._progress = restore(self._trainer, saved, path)
        elif start is not None:
            self._trainer.start_from(start)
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
        with warn_if_in_use():
            text = json.dumps(self._settings.to_dict(), indent=2)
            write_text(self._path / runs.SETTINGS, text + "\n")
        title = f"{self._settings.rules}, {self._settings.policy}"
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
            except KeyboardInterrupt:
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
            finished = self._done >= 1
            validating = finished or (
                self._done - validated_at >= 1 / _VALIDATIONS
                and progress.steps - validated_steps >= between
                and self._done < 1 - 0.5 / _VALIDATIONS
            )
            has_rate = recent.games >= _GAMES_A_ROW and not stats.only_quick_games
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
        rate = self._settings.recipe.rate_at(min(self._done, 1))
        for group in self._trainer.optimizer.param_groups:
            group["lr"] = rate
        try:
            stats = self._trainer.learn()
        except (ValueError, RuntimeError, IndexError):  # what torch and NumPy make of NaN
            self._check_converging()
            raise
        self._check_converging()
        stats.losses["learning_rate"] = rate
        return stats

    def _check_converging(self) -> None:
        parameters = self._trainer.network.parameters()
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
            row["win_rate"] = round(recent.wins / recent.games, 4)
            row["cards_home"] = round(recent.cards_home / recent.games, 2)
        return row

    def _weights(self) -> Weights:
        settings, progress = self._settings, self._progress
        card = new_card(
            settings.rules,
            settings.policy,
            self._player.versions,
            command=settings.command,
            steps=progress.steps,
            seconds=round(progress.seconds),
            began_by_imitation=self._imitates,
            reward_scale=getattr(settings.recipe, "reward_scale", 1.0),
        )
        return Weights(card, self._trainer.arrays())

    def _validate(self) -> float:
        """The win rate of the present weights, which become the best if they beat it."""
        best, deals = self._path / runs.BEST, self._settings.validation_deals
        if self._best is None and best.exists():
            self._best = self._score(read_weights(best))
        weights = self._weights()
        score = self._score(weights)
        if self._best is None or score >= self._best:
            weights.card["validation"] = {"deals": f"{deals[0]}:{deals.stop}", "win_rate": score[0]}
            with warn_if_in_use():
                weights.write(best)
                self._best = score
        return score[0]

    def _score(self, weights: Weights) -> tuple[float, float]:
        agent = self._trainer.for_validation(from_weights("validation", weights))
        report = evaluate(self._settings.rules, agent, self._settings.validation_deals)
        return report.win_rate, report.mean_cards_home

    def _save(self) -> None:
        self._check_converging()
        weights, path = self._weights(), self._path
        with warn_if_in_use():
            save_checkpoint(path / runs.CHECKPOINT, weights.card, self._trainer, self._progress)
        with warn_if_in_use():
            weights.write(path / runs.LAST)
        with warn_if_in_use():
            runs.write_history(path / runs.PROGRESS, self._progress.rows)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _log(writer: SummaryWriter, row: dict[str, float], losses: dict[str, float]) -> None:
    scalars = {f"play/{name}": value for name, value in row.items() if name != "steps"}
    scalars |= {f"train/{name}": value for name, value in losses.items()}
    for name, value in scalars.items():
        writer.add_scalar(name, value, row["steps"])
    writer.flush()

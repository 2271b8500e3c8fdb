"""Begins or resumes a run."""

import contextlib
import itertools
import os
import signal
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from solitaire_env import Rules, SolitaireError
from solitaire_env.deals import DealsLike
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, whole_number
from solitaire_env.support.extras import require_extra
from solitaire_env.support.files import PathLike, check_writable

from ..jobs.interrupts import stopping_as_ctrl_c
from ..storage.locks import sole_writer
from ..storage.runs import SETTINGS, Run

_RUNS = Path("runs")


def train(
    rules: RulesLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    policy: str | None = None,
    network: Any = None,
    network_kwargs: Mapping[str, Any] | None = None,
    algorithm: Any = None,
    hyperparameters: Mapping[str, Any] | None = None,
    callback: Callable[[dict[str, float]], Any] | None = None,
    start_from: PathLike | None = None,
    workers: int = 1,
    device: str = "cpu",
    threads: int = 1,
    progress: bool = True,
    deals: DealsLike | None = None,
) -> Run:
    """Train an agent, keeping its checkpoints and its best weights in the folder `out`.

    - `minutes` or `steps`: the budget of the whole run, 10 minutes by default.
    - `seed`: 0 by default. With the same `steps` and `workers`, it gives the same weights every
      time on one machine's CPU.
    - `out`: by default, a new folder under `runs/`.
    - `resume`: go on with the run in `out`, to its own budget or to a larger one given here. In a
      new or empty folder it begins the run, so a scheduler can repeat one command.
    - `policy`: the network and the defaults that suit it. "graph" is the default, and the others
      are "moves", "mlp" and "search".
    - `network`, `network_kwargs`: your own module's class and its arguments, to train by the recipe
      of "graph". `resume` and `start_from` need the class again, unless they are given a `Run`.
    - `algorithm`: your own subclass of `PPO` or `Algorithm`. `resume` needs it again likewise.
    - `hyperparameters`: changes to the policy's recipe, which docs/training.md lists.
    - `callback`: is called with a dict for each row of the curve, which has `steps`, the losses,
      and `win_rate` and `validation_win_rate` where they were measured. If it returns False or
      raises an error, the run saves and stops.
    - `start_from`: weights to fine-tune, as a shipped name, a run or a model file.
    - `workers`: how many processes share the work. Under `torchrun`, its processes do, and all but
      the first return None.
    - `device`, `threads`: for torch, in each process.
    - `progress`: whether to show a progress bar and each validation.
    - `deals`: train on these alone, such as `"1048576:1049576"`. Test and validation deals are
      refused.
    """
    if not isinstance(out, str | os.PathLike | None):
        raise SolitaireError(f"out must be a folder's path, not {brief(out)}")
    if not isinstance(hyperparameters, Mapping | None):
        raise SolitaireError(f"hyperparameters must be a dict, not {brief(hyperparameters)}")
    if callback is not None and not callable(callback):
        raise SolitaireError(f"callback must be a function, not {brief(callback)}")
    threads = whole_number("threads", threads, 1, 1024)
    workers = whole_number("workers", workers, 1, 256)
    launched = int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
    if launched > 1 and workers > 1:
        raise SolitaireError("under torchrun, --nproc-per-node sets the workers: leave out workers")
    if network is None:
        network = getattr(out, "network", None) or getattr(start_from, "network", None)
    if algorithm is None:
        algorithm = getattr(out, "algorithm", None)
    rules = as_rules(rules)
    given: dict[str, Any] = {"rules": rules, "policy": policy, "seed": seed}
    given |= {"minutes": minutes, "steps": steps, "algorithm": algorithm}
    given |= {"network": network, "network_kwargs": network_kwargs, "deals": deals}
    given |= {"changes": dict(hyperparameters or {}), "workers": max(workers, launched)}

    require_extra("train", "torch", "tensorboard")
    from ..networks.calling import random_states_kept
    from .hardware import memory_errors_explained, tuned_torch
    from .launching import local_workers, torchrun_workers
    from .learner import Job, follow
    from .loop import Training
    from .start_or_resume import settings_for

    with contextlib.ExitStack() as stack:
        # Once the run is saved, a stop signal does what it would have done without us.
        stack.callback(lambda: signal.raise_signal(signals[0]) if signals else None)
        signals: list[int] = stack.enter_context(stopping_as_ctrl_c())
        stack.enter_context(random_states_kept())
        stack.enter_context(memory_errors_explained())
        group = stack.enter_context(torchrun_workers()) if launched > 1 else None
        if group and group.rank:
            return follow(group)  # type: ignore[func-returns-value,return-value]
        stack.enter_context(tuned_torch(threads))
        path = None if out is None else Path(out).expanduser()
        if resume:
            path = path or _latest_folder(rules)
        if path and path.is_file():
            raise SolitaireError(f"{path} is in the way: a new run needs a new or empty folder")
        check_writable(path or _RUNS, folder=True)
        path = stack.enter_context(_folder(path, rules.name, resume=resume))
        settings, weights, done = settings_for(path, start_from, given)
        job = Job(settings, device, threads, weights, done.steps)
        group = group or stack.enter_context(local_workers(workers))
        Training(job, done, path, group, callback).run(shown=progress)
    run = Run(path)
    run.network, run.algorithm = settings.network, settings.algorithm
    return run


@contextlib.contextmanager
def _folder(given: Path | None, game: str | None, *, resume: bool) -> Iterator[Path]:
    """A run's folder, held against other processes. One made here is removed if it stays empty."""
    made = given is None or not given.exists()
    path = given or _new_folder(game)
    path.mkdir(parents=True, exist_ok=True)
    try:
        with sole_writer(path, f"another process is training in {path}"):
            if not (resume and (path / SETTINGS).exists()):
                _check_unused(path)
            yield path
    finally:
        if made and not any(path.iterdir()):
            path.rmdir()


def _check_unused(path: Path) -> None:
    if (path / SETTINGS).exists():
        raise SolitaireError(
            f"{path} holds a run already: add --resume (resume=True), or name another folder"
        )
    if any(path.glob("[!.]*")):
        raise SolitaireError(f"{path} is in the way: a new run needs a new or empty folder")


def _new_folder(game: str | None) -> Path:
    """Making the folder claims it, so runs that start together get one each."""
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (path := _RUNS / f"{game or 'variant'}-{number}").mkdir(parents=True)
            break
    return path


def _latest_folder(rules: Rules) -> Path:
    files = _RUNS.glob(f"{rules.name or 'variant'}-*/{SETTINGS}")
    for file in sorted(files, key=os.path.getmtime, reverse=True):
        if as_rules(Run(file.parent).settings.get("rules")) == rules:
            return file.parent
    raise SolitaireError("there is no run of this game under runs/ to resume: name its folder")

"""Begins or resumes a run."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_env import Rules, SolitaireError
from solitaire_env.deals import DealsLike
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, whole_number
from solitaire_env.support.extras import require_extra
from solitaire_env.support.files import PathLike, check_writable, error_context

from ..registry import find_weights, from_file
from ..storage.locks import sole_writer
from ..storage.runs import SETTINGS, Run
from .settings import RunSettings

_RUNS = Path("runs")


class NamedVariant(NamedTuple):
    """How the command line passes its rules to `train`, so that the run can record the name."""

    game: str
    rules: Rules


def train(
    rules: RulesLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    policy: str | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    start_from: PathLike | None = None,
    device: str = "cpu",
    threads: int = 1,
    progress: bool = True,
    deals: DealsLike | None = None,
) -> Run:
    """Train an agent, keeping its checkpoints and its best weights in the folder `out`.

    - `minutes` or `steps`: the budget of the whole run, 10 minutes by default.
    - `seed`: 0 by default. With `steps`, it gives the same weights every time on one machine.
    - `out`: by default, a new folder under `runs/`.
    - `resume`: go on with the run in `out`, to its own budget or to a larger one given here.
    - `policy`: "moves" (the default), "graph" or "mlp" for MaskablePPO, or "search".
    - `hyperparameters`: changes to the policy's recipe, which docs/training.md lists.
    - `start_from`: weights to fine-tune, as a shipped name, a run or a model file.
    - `device`, `threads`: for torch.
    - `progress`: whether to show a progress bar and each validation.
    - `deals`: train on these alone, such as `"1048576:1049576"`. Test and validation deals are
      refused.
    """
    given: Any = rules
    game, rules = given if isinstance(given, NamedVariant) else (None, as_rules(rules))
    if not isinstance(out, str | os.PathLike | None):
        raise SolitaireError(f"out must be a folder's path, not {brief(out)}")
    threads = whole_number("threads", threads, 1, 1024)
    if not isinstance(hyperparameters, Mapping | None):
        raise SolitaireError(f"hyperparameters must be a dict, not {brief(hyperparameters)}")
    start, path = None, None
    if resume:
        if start_from is not None:
            raise SolitaireError("a resumed run goes on from its checkpoint: leave out start_from")
        path = _latest_folder(rules.name) if out is None else Path(out).expanduser()
        settings = _resumed(path, rules, policy, seed, minutes, steps, hyperparameters, deals)
    else:
        after = None
        if start_from is not None:
            agent = from_file(os.fspath(start_from), find_weights(start_from, rules))
            start = agent.weights
            agent._check(rules)
            if policy not in (None, start.policy):
                raise SolitaireError(f"{start_from} has the policy {start.policy}, not {policy}")
            policy, after = start.policy, str(start.card.get("command"))
            if not after.startswith("solitaire "):
                after = str(start.card.get("name", agent.name))
            hyperparameters = {**agent.shape, **(hyperparameters or {})}
        settings = RunSettings.checked(
            rules, policy, seed, minutes, steps, hyperparameters, after, deals
        )
        if start_from is not None:
            settings.check_shape(agent.shape, start_from)
        path = None if out is None else Path(out).expanduser()
        if path and path.is_file():
            raise SolitaireError(f"{path} is in the way: a new run needs a new or empty folder")
    settings = dataclasses.replace(settings, game=game)
    check_writable(path or _RUNS, folder=True)

    require_extra("train", "torch", "stable_baselines3", "sb3_contrib", "tensorboard")
    from .hardware import memory_errors_explained, tuned_torch, usable_device
    from .loop import Training

    with (
        _folder(path, rules.name, new=not resume) as path,
        tuned_torch(threads),
        memory_errors_explained(),
    ):
        training = Training(settings, path, usable_device(device), start)
        training.run(shown=progress)
    return Run(path)


def _resumed(
    path: Path,
    rules: RulesLike,
    policy: str | None,
    seed: int | None,
    minutes: float | None,
    steps: int | None,
    hyperparameters: Mapping[str, Any] | None,
    deals: DealsLike | None,
) -> RunSettings:
    found = Run(path).settings
    with error_context(path / SETTINGS):
        stored = RunSettings.stored(found)
    if minutes is None and steps is None:
        minutes, steps = stored.minutes, stored.steps
    for name, given in {"rules": rules, "policy": policy, "seed": seed}.items():
        if given not in (None, kept := getattr(stored, name)):
            raise SolitaireError(
                f"the run in {path} has {name} {kept}, and cannot resume with {given}"
            )
    recipe = {**dataclasses.asdict(stored.recipe), **(hyperparameters or {})}
    deals = stored.deals if deals is None else deals
    settings = RunSettings.checked(
        rules, stored.policy, stored.seed, minutes, steps, recipe, stored.after, deals
    )
    settings.check_shape(vars(stored.recipe), path)
    if settings.to_dict()["deals"] != stored.to_dict()["deals"]:
        raise SolitaireError(f"the run in {path} trains on other deals, and cannot change them")
    return settings


@contextlib.contextmanager
def _folder(given: Path | None, game: str | None, *, new: bool) -> Iterator[Path]:
    """A run's folder, held against other processes. One made here is removed if it stays empty."""
    made = given is None or not given.exists()
    path = given or _new_folder(game)
    path.mkdir(parents=True, exist_ok=True)
    try:
        with sole_writer(path, f"another process is training in {path}"):
            if new:
                _check_unused(path)
            yield path
    finally:
        if made and not any(path.iterdir()):
            path.rmdir()


def _check_unused(path: Path) -> None:
    if (path / SETTINGS).exists():
        raise SolitaireError(f"{path} holds a run already: resume it, or name another folder")
    if any(path.glob("[!.]*")):
        raise SolitaireError(f"{path} is in the way: a new run needs a new or empty folder")


def _new_folder(game: str | None) -> Path:
    """Making the folder claims it, so runs that start together get one each."""
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (path := _RUNS / f"{game or 'variant'}-{number}").mkdir(parents=True)
            break
    return path


def _latest_folder(game: str | None) -> Path:
    runs = list(_RUNS.glob(f"{game or 'variant'}-*/{SETTINGS}"))
    if not runs:
        raise SolitaireError("there is no run of this game under runs/ to resume: name its folder")
    return max(runs, key=os.path.getmtime).parent

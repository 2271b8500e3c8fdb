"""The settings of a run that is new, begins from stored weights, or goes on where it stopped.

`given` holds the arguments of `RunSettings` that the user gave.
"""

import dataclasses
import os
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, SolitaireError
from solitaire_env.rules import as_rules
from solitaire_env.support.files import PathLike, error_context

from ..algorithms.ppo import PPO
from ..loading import from_weights
from ..networks.building import NetworkSpec, classes_named
from ..players.network import NetworkPlayer
from ..storage.finding import find_weights
from ..storage.migrations import origin_of
from ..storage.runs import PROGRESS, SETTINGS, Run, latest_save
from ..storage.weights import Weights, check_class_entry, read_weights
from .checkpoint import Progress, progress_of
from .settings import RunSettings


def settings_for(
    path: Path, start_from: PathLike | None, given: dict[str, Any]
) -> tuple[RunSettings, Weights | None, Progress]:
    """Of the run in a folder, or else of a new one. With them come its weights and its progress."""
    if start_from is not None:
        first = read_weights(find_weights(start_from, given["rules"]))
        given = given | {"after": origin_of(first.card) or os.fspath(start_from)}
    if file := latest_save(path):
        weights = read_weights(file)
        done = progress_of(weights, path)
        return _resumed(path, weights, done, given), weights, done
    if (path / PROGRESS).exists():
        raise SolitaireError(f"the run in {path} has no weights left to go on from")
    if (path / SETTINGS).exists():
        Run(path)  # it was killed in its first save, unless this refuses the file as no run's
    if start_from is None:
        return _from_scratch(given), None, Progress()
    settings = _fitted_to(first, os.fspath(start_from), given)
    return settings, dataclasses.replace(first, state={}), Progress()  # its network alone


def _from_scratch(given: dict[str, Any]) -> RunSettings:
    if isinstance(classes := given["network"], list | tuple):
        if len(classes) > 1:
            raise SolitaireError(f"a run trains one network, and was given {len(classes)}")
        given = given | {"network": next(iter(classes), None)}
    return RunSettings(**given)


def _resumed(path: Path, weights: Weights, done: Progress, given: dict[str, Any]) -> RunSettings:
    stored = Run(path).settings
    with error_context(path / SETTINGS):
        if not isinstance(earlier := stored.get("hyperparameters"), dict):
            raise FormatError("the run's settings are damaged: they have no hyperparameters")
        check_class_entry(stored.get("network"))
        check_class_entry(entry := stored.get("algorithm"))
        kept = {name: stored.get(name) for name in ("policy", "seed", "after")}
        kept["rules"] = as_rules(stored.get("rules"))
    if given.get("after") not in (None, kept["after"]):
        raise SolitaireError(f"the run in {path} began from other weights: leave out start_from")
    for name, value in kept.items():
        if given.get(name) not in (None, value):
            raise SolitaireError(
                f"the run in {path} has {name} {value}, and cannot resume with {given[name]}"
            )
    if given["minutes"] is None and given["steps"] is None:
        kept |= {"minutes": stored.get("minutes"), "steps": stored.get("steps")}
    if given["deals"] is None:
        kept["deals"] = stored.get("deals")
    with error_context(path):
        if entry:
            classes_named(entry, given["algorithm"], "algorithm")
        elif given["algorithm"] not in (None, PPO):
            raise SolitaireError("the run cannot change its algorithm: begin one with start_from")
    kept["changes"] = earlier | given["changes"]
    settings = _fitted_to(weights, str(path), given | kept)
    optimizer = settings.hyperparameters.optimizer
    _check_unchanged(path, "optimizer", earlier.get("optimizer", optimizer), optimizer)
    if settings.to_dict()["deals"] != stored.get("deals"):
        raise SolitaireError(f"the run in {path} trains on other deals, and cannot change them")
    is_new_budget = (settings.minutes, settings.steps) != (
        stored.get("minutes"),
        stored.get("steps"),
    )
    if is_new_budget and settings.share_done(done.steps, done.seconds) > 1:
        raise SolitaireError(
            f"the run in {path} has already spent {done.steps:,} steps in {done.seconds / 60:.2f} "
            "minutes. A budget is for the whole run, so give a larger one"
        )
    return settings


def _fitted_to(weights: Weights, source: str, given: dict[str, Any]) -> RunSettings:
    """Stored weights fix the policy, and the network's class and arguments."""
    if given["policy"] not in (None, weights.policy):
        raise SolitaireError(f"{source} has the policy {weights.policy}, not {given['policy']}")
    given = given | {"policy": weights.policy}
    with error_context(source):
        player = from_weights(source, weights, given["network"])
    player.check(given["rules"])
    played: Any = player.networks[0] if isinstance(player, NetworkPlayer) else None
    if stored := weights.card.get("network"):
        spec = NetworkSpec.checked(type(played.module), given["network_kwargs"])
        for name, value in spec.kwargs.items():
            _check_unchanged(source, name, stored["kwargs"].get(name, "at its default"), value)
        given |= {"network": spec.cls, "network_kwargs": stored["kwargs"]}
        return RunSettings(**given)

    if given["network"] and (own := _from_scratch(given).network):
        raise SolitaireError(f"the weights of {source} are not those of a {own.__name__}")
    shape = played.shape if played else {}
    settings = _from_scratch(given | {"changes": shape | given["changes"]})
    for name, value in shape.items():
        _check_unchanged(source, name, value, settings.shape[name])
    return settings


def _check_unchanged(source: object, name: str, kept: Any, given: Any) -> None:
    if given != kept:
        raise SolitaireError(
            f"the network of {source} has {name} {kept}, and cannot change to {given}: "
            "that needs a new run"
        )

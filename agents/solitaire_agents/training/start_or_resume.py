"""The settings of a run that begins from stored weights, or goes on where it stopped.

Each function takes the arguments of `RunSettings` that the user gave.
"""

import dataclasses
import os
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, SolitaireError
from solitaire_env.rules import as_rules
from solitaire_env.support.files import PathLike, error_context

from ..loading import from_weights
from ..networks.building import NetworkSpec
from ..players.network import NetworkPlayer
from ..storage.finding import find_weights
from ..storage.migrations import origin_of
from ..storage.runs import SETTINGS, Run, latest_save
from ..storage.weights import Weights, check_network_entry, read_weights
from .settings import RunSettings


def from_scratch(given: dict[str, Any]) -> tuple[RunSettings, None]:
    if isinstance(classes := given["network"], list | tuple):
        if len(classes) > 1:
            raise SolitaireError(f"a run trains one network, and was given {len(classes)}")
        given = given | {"network": next(iter(classes), None)}
    return RunSettings(**given), None


def fine_tuning(source: PathLike, given: dict[str, Any]) -> tuple[RunSettings, Weights]:
    weights = read_weights(find_weights(source, given["rules"]))
    after = origin_of(weights.card) or os.fspath(source)
    settings = _fitted_to(weights, os.fspath(source), given | {"after": after})
    return settings, dataclasses.replace(weights, state={})  # a checkpoint gives only its network


def resumed(path: Path, given: dict[str, Any]) -> tuple[RunSettings, Weights]:
    stored = Run(path).settings
    with error_context(path / SETTINGS):
        if not isinstance(earlier := stored.get("hyperparameters"), dict):
            raise FormatError("the run's settings are damaged: they have no hyperparameters")
        check_network_entry(stored.get("network"))
        kept = {name: stored.get(name) for name in ("policy", "seed", "after")}
        kept["rules"] = as_rules(stored.get("rules"))
    for name, value in kept.items():
        if given.get(name) not in (None, value):
            raise SolitaireError(
                f"the run in {path} has {name} {value}, and cannot resume with {given[name]}"
            )
    if given["minutes"] is None and given["steps"] is None:
        kept |= {"minutes": stored.get("minutes"), "steps": stored.get("steps")}
    if given["deals"] is None:
        kept["deals"] = stored.get("deals")
    if not (file := latest_save(path)):
        raise SolitaireError(f"the run in {path} has no weights left to go on from")
    weights = read_weights(file)
    kept["changes"] = earlier | given["changes"]
    settings = _fitted_to(weights, str(path), given | kept)
    optimizer = settings.hyperparameters.optimizer
    _check_unchanged(path, "optimizer", earlier.get("optimizer", optimizer), optimizer)
    if settings.to_dict()["deals"] != stored.get("deals"):
        raise SolitaireError(f"the run in {path} trains on other deals, and cannot change them")
    return settings, weights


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

    if given["network"] and (own := from_scratch(given)[0].network):
        raise SolitaireError(f"the weights of {source} are not those of a {own.__name__}")
    shape = played.shape if played else {}
    settings, _ = from_scratch(given | {"changes": shape | given["changes"]})
    for name, value in shape.items():
        _check_unchanged(source, name, value, settings.shape[name])
    return settings


def _check_unchanged(source: object, name: str, kept: Any, given: Any) -> None:
    if given != kept:
        raise SolitaireError(
            f"the network of {source} has {name} {kept}, and cannot change to {given}: "
            "that needs a new run"
        )

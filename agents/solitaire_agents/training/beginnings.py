"""The settings of a run that begins from scratch, from stored weights, or where it stopped."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from solitaire_env import SolitaireError
from solitaire_env.support.files import PathLike, error_context

from ..registry import classes_for, find_weights, from_file
from ..storage.runs import SETTINGS, Run
from ..storage.weights import Weights
from .settings import Request, RunSettings


def from_scratch(asked: Request, network: Any, kwargs: Any) -> RunSettings:
    return _with_network(asked, network, kwargs).checked()


def fine_tuning(
    source: PathLike, asked: Request, network: Any, kwargs: Any
) -> tuple[RunSettings, Weights]:
    agent = from_file(os.fspath(source), find_weights(source, asked.rules), network)
    agent.check(asked.rules)
    start, stored = agent.weights, agent.card.get("network")
    asked = _with_network(asked, agent.spec.cls if stored else network, kwargs, stored)
    _refuse_new_network(source, stored, asked)
    if asked.policy not in (None, start.policy):
        raise SolitaireError(f"{source} has the policy {start.policy}, not {asked.policy}")
    after = next(filter(None, map(start.card.get, ("name", "settings", "command"))), agent.name)
    changes = agent.shape | asked.changes
    settings = dataclasses.replace(
        asked, policy=start.policy, changes=changes, after=after
    ).checked()
    settings.check_unchanged(agent.shape, source)
    return settings, start


def resumed(path: Path, asked: Request, network: Any, kwargs: Any) -> RunSettings:
    found = Run(path).settings
    with error_context(path / SETTINGS):
        earlier = Request.stored(found)
        stored = earlier.checked()
    with error_context(path):
        asked = _with_network(asked, network, kwargs, found.get("network"))
    _refuse_new_network(path, found.get("network"), asked)
    for name in ("rules", "policy", "seed"):
        if (given := getattr(asked, name)) not in (None, kept := getattr(stored, name)):
            raise SolitaireError(
                f"the run in {path} has {name} {kept}, and cannot resume with {given}"
            )
    budget = stored if asked.minutes is None and asked.steps is None else asked
    settings = dataclasses.replace(
        asked,
        policy=stored.policy,
        seed=stored.seed,
        minutes=budget.minutes,
        steps=budget.steps,
        changes=earlier.changes | asked.changes,
        deals=stored.deals if asked.deals is None else asked.deals,
        after=stored.after,
    ).checked()
    fixed = (*stored.recipe.shape, "optimizer")
    settings.check_unchanged({k: v for k, v in vars(stored.recipe).items() if k in fixed}, path)
    if settings.to_dict()["deals"] != stored.to_dict()["deals"]:
        raise SolitaireError(f"the run in {path} trains on other deals, and cannot change them")
    return settings


def _with_network(asked: Request, network: Any, kwargs: Any, stored: Any = None) -> Request:
    """The request, with the user's class. `stored` describes the network that it must be."""
    if stored:
        network = classes_for(stored, network)[0]
    elif isinstance(network, list | tuple):
        if len(network) > 1:
            raise SolitaireError(f"a run trains one network, and was given {len(network)}")
        network = next(iter(network), None)
    if network is None:
        if kwargs:
            raise SolitaireError("network_kwargs (--network-arg) need the class, as network")
        return asked
    from ..graph.network import CardGraphNet
    from ..modules.network import NetworkSpec
    from ..modules.probes import check_class, checksum

    if asked.policy not in (None, "graph"):
        raise SolitaireError(f"a network trains by the policy graph, not {asked.policy}")
    spec = NetworkSpec.checked(network, kwargs)
    if stored:
        if stored["kwargs"] != stored["kwargs"] | spec.kwargs:
            raise SolitaireError(
                f"the stored {stored['class']} has the arguments {stored['kwargs']}, and cannot "
                f"change to {spec.kwargs}: other arguments need a run from scratch"
            )
        spec = NetworkSpec(network, stored["kwargs"])
    net = check_class(spec, asked.rules)
    if network is CardGraphNet:  # its weights also play without torch, so they name no class
        return dataclasses.replace(asked, policy="graph", changes=asked.changes | spec.kwargs)
    if unused := sorted({"width", "rounds"} & asked.changes.keys()):
        raise SolitaireError(
            f"the hyperparameter {unused[0]} is CardGraphNet's: give {network.__name__} its own "
            "arguments in network_kwargs (--network-arg)"
        )
    return dataclasses.replace(asked, policy="graph", network=spec, checksum=checksum(net))


def _refuse_new_network(source: object, stored: Any, asked: Request) -> None:
    if asked.network and not stored:
        name = asked.network.cls.__name__
        raise SolitaireError(f"the weights of {source} are not those of a {name}")

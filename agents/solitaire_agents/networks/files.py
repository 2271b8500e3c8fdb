"""Turns agents into `CardGraphNet`s, and back."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_env import SolitaireError
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief

from ..common.trainer import arrays_of, load_arrays
from ..graph.agent import GraphAgent, with_reward_scale
from ..graph.network import CardGraphNet
from ..loading import load_agent
from ..registry import for_game
from ..storage.weights import Weights, new_card

_PREFIX = "net."  # weights files name the layers as CardGraphPolicy does


def load_network(source: str | os.PathLike[str], rules: RulesLike) -> CardGraphNet:
    """The network of `graph`, a run, a model file, or anything else that `load_agent` takes.

    `rules` chooses among a shipped agent's weights. The network's values are those of the agent's
    `value(rules)`.
    """
    agent: Any = for_game(load_agent(source), as_rules(rules))
    if isinstance(agent, GraphAgent):
        net, arrays = CardGraphNet(**agent.shape), with_reward_scale(agent.weights, 1).arrays
        load_arrays(net, {name.removeprefix(_PREFIX): array for name, array in arrays.items()})
        return net
    net = getattr(getattr(agent, "policy", None), "net", agent)  # of a Stable-Baselines3 model
    if not isinstance(net, CardGraphNet):
        raise SolitaireError(f"{source} has no CardGraphNet: only a graph agent has one")
    return net


def save_network(net: CardGraphNet, rules: RulesLike, path: str | os.PathLike[str]) -> None:
    """Write a weights file for `load_agent`, `evaluate` and `--start-from`.

    `rules` are those that it was trained on. The agent's `value` gives the network's values.
    """
    if type(net) is not CardGraphNet:
        raise SolitaireError(
            f"save_network takes a CardGraphNet itself, not {brief(net)}. To score a changed "
            "network, give evaluate a policy that calls it"
        )
    arrays = {_PREFIX + name: array for name, array in arrays_of(net).items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise SolitaireError("the network has diverged: some of its weights are not finite")
    weights = Weights(
        new_card(as_rules(rules), "graph", GraphAgent.versions, reward_scale=1), arrays
    )
    try:
        shape = GraphAgent("net", weights).shape
    except SolitaireError:
        shape = None
    if shape is None or arrays_of(CardGraphNet(**shape)).keys() != net.state_dict().keys():
        raise SolitaireError("the network's layers were changed, so no agent could play it")
    weights.write(Path(path).expanduser())

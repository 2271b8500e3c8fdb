"""Turns agents into torch modules, and modules into weights files."""

import copy
import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_env import SolitaireError
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief

from ..common.arrays import arrays_of
from ..graph.agent import GraphAgent, with_reward_scale
from ..graph.network import CardGraphNet
from ..loading import load_agent
from ..modules.agent import ModuleAgent
from ..modules.network import PREFIX, NetworkSpec, unwrapped
from ..modules.probes import check_network, new_probe, rebuilt, repeats
from ..registry import for_game
from ..storage.weights import Weights, new_card


def load_network(
    source: str | os.PathLike[str], rules: RulesLike, *, network: type[nn.Module] | None = None
) -> Any:
    """The network of `graph`, a run, a model file, or anything else that `load_agent` takes.

    `rules` chooses among a shipped agent's weights. `network` is the class, unless that is
    `CardGraphNet`. The module is in eval mode, and its values are those of the agent's `value`.
    """
    agent: Any = for_game(load_agent(source, network=network), as_rules(rules))
    if isinstance(agent, GraphAgent):
        weights = with_reward_scale(agent.weights, 1)
        net: Any = rebuilt(NetworkSpec(CardGraphNet, agent.shape), weights.rules, weights.arrays)
        net = _as_loaded(net, weights.card)
    elif isinstance(agent, ModuleAgent):
        net = _as_loaded(agent.net, agent.card) if hasattr(agent, "card") else agent.net
    else:
        net = getattr(getattr(agent, "policy", None), "net", None)  # of a Stable-Baselines3 model
        if not isinstance(net, CardGraphNet):
            raise SolitaireError(f"{source} has no CardGraphNet, and no network of your own")
    if network is not None and type(net) is not network:
        raise SolitaireError(f"{source} is a {type(net).__name__}, and not a {brief(network)}")
    return net


@dataclasses.dataclass(frozen=True)
class _DivideValues:
    """A forward hook, for a network whose training multiplied the rewards."""

    scale: float

    def __call__(self, net: nn.Module, inputs: Any, outputs: Any) -> tuple[Tensor, Tensor]:
        return outputs[0], outputs[1] / self.scale


def _as_loaded(net: Any, card: dict[str, Any]) -> Any:
    net._loaded_card = card  # what `save_network` could not tell from the module
    if card["reward_scale"] != 1:
        net.register_forward_hook(_DivideValues(card["reward_scale"]))
    return net


def save_network(
    net: nn.Module,
    rules: RulesLike,
    path: str | os.PathLike[str],
    *,
    network_kwargs: dict[str, Any] | None = None,
) -> None:
    """Write a weights file for `load_agent`, `evaluate` and `--start-from`.

    `rules` are those that it was trained on. `network_kwargs` are the arguments that its class was
    called with; a `CardGraphNet`, or a module from `load_network`, needs none. A network is refused
    if those arguments and its `state_dict` do not make it again.
    """
    if not isinstance(net, nn.Module):
        raise SolitaireError(f"save_network takes a torch module, not {brief(net)}")
    net, rules = unwrapped(net), as_rules(rules)
    if any(weights.dtype in (torch.float16, torch.bfloat16) for weights in net.parameters()):
        net = copy.deepcopy(net).float()
    if not all(weights.isfinite().all() for weights in net.parameters() if weights.requires_grad):
        raise SolitaireError("the network has diverged: some of its weights are not finite")
    earlier = getattr(net, "_loaded_card", {})
    if network_kwargs is None:
        network_kwargs = earlier.get("network", {}).get("kwargs")
    if type(net) is CardGraphNet and network_kwargs is None:
        network_kwargs = {"width": net.card.out_features, "rounds": len(net.rounds)}
    spec = NetworkSpec.checked(type(net), network_kwargs)

    card = new_card(rules, "graph", GraphAgent.versions, reward_scale=1)
    card |= {key: earlier[key] for key in ("reward_scale", "began_by_imitation") if key in earlier}
    if spec.cls is not CardGraphNet:
        card["network"] = spec.to_dict()
    outputs, name = check_network(net, rules), spec.cls.__name__
    # `torch.compile` puts "_orig_mod." in the names of the layers that it wraps.
    arrays = {PREFIX + key.replace("_orig_mod.", ""): a for key, a in arrays_of(net).items()}
    if any(np.isnan(array).any() for array in arrays.values()):
        raise SolitaireError("the network has diverged: some of its buffers are NaN")
    refusal = (
        f"this network is not what {name} makes from the arguments {spec.kwargs}, so it could not "
        "be loaded again: give its network_kwargs, or put your changes in a class of your own"
    )
    try:
        again = rebuilt(spec, rules, arrays)
    except SolitaireError as error:
        raise SolitaireError(f"{refusal} ({error})") from error
    weights = Weights(card, arrays, new_probe(again, rules))
    if _layers(again) != _layers(net) or not repeats(_as_loaded(again, card), outputs):
        raise SolitaireError(refusal)
    weights.write(Path(path).expanduser())


def _layers(net: nn.Module) -> list[str]:
    return [type(layer).__name__ for layer in net.modules() if not hasattr(layer, "_orig_mod")]

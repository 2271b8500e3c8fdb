"""Turns weights files into torch modules, and modules into weights files."""

import copy
import functools
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_env import Rules, SolitaireError
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief
from solitaire_env.support.files import error_context

from ..importing import OBJECT, import_object
from ..players.card_graph import NumpyCardGraph
from ..storage.finding import find_weights
from ..storage.weights import Weights, is_sb3_zip, new_card, read_weights
from .building import NetworkSpec, arrays_of, classes_named
from .calling import unwrapped
from .card_graph import CardGraphNet
from .probes import check_network, new_probe, reproduces_outputs


def load_network(
    source: str | os.PathLike[str], rules: RulesLike, *, network: type[nn.Module] | None = None
) -> Any:
    """The network of `graph`, a run, a model file, or anything else that `load_agent` takes.

    `rules` chooses among a shipped agent's weights. `network` is the class, unless that is
    `CardGraphNet`. The module is in eval mode, and its values are those of the agent's `value`.
    """
    if not isinstance(source, str | os.PathLike):
        raise SolitaireError(f"load_network takes a name or a path, not {brief(source)}")
    if OBJECT.fullmatch(name := os.fspath(source)) and not os.path.exists(name):
        found = import_object(name)
        net = found() if isinstance(found, type) else found
    else:
        path = find_weights(source, checked := as_rules(rules))
        weights = _weights_in_zip(path, checked) if is_sb3_zip(path) else read_weights(path)
        with error_context(path):
            is_module = weights.policy == "graph"
            net = is_module and network_from(weights, network or getattr(source, "network", None))
    if not isinstance(net, nn.Module):
        raise SolitaireError(f"{source} has no CardGraphNet, and no network of your own")
    if network is not None and type(net) is not network:
        raise SolitaireError(f"{source} is a {type(net).__name__}, and not a {brief(network)}")
    return net


def _weights_in_zip(path: Path, rules: Rules) -> Weights:
    """Those of a Stable-Baselines3 model, whose `CardGraphPolicy` holds its network as `net`."""
    with zipfile.ZipFile(path) as archive:
        layers = torch.load(archive.open("policy.pth"), "cpu", weights_only=True)
    arrays = {name.removeprefix("net."): layer.numpy() for name, layer in layers.items()}
    policy = "graph" if "net.apart" in layers else "mlp"
    return Weights(new_card(rules, policy, reward_scale=1), arrays)


def network_from(weights: Weights, classes: Any = None) -> nn.Module:
    """A `CardGraphNet`, or the first of the user's classes that computes what the file stored."""
    if not (stored := weights.card.get("network")):
        spec = NetworkSpec(CardGraphNet, NumpyCardGraph(weights).shape)
        return _as_played(spec.rebuild(weights.rules, weights.arrays), weights.card)
    for cls in classes_named(stored, classes):
        try:
            net = NetworkSpec.checked(cls, stored["kwargs"]).rebuild(weights.rules, weights.arrays)
            if reproduces_outputs(net, weights.probe):
                return _as_played(net, weights.card)
            refusal = SolitaireError(
                f"this {cls.__name__} computes something else than the network that was saved: "
                "give the class as it was then"
            )
        except SolitaireError as error:
            refusal = error
    raise refusal


def _as_played(net: Any, card: dict[str, Any]) -> nn.Module:
    if card.get("q_values"):
        net.q_values = True
    return scale_values(net, card, 1)


def scale_values(net: Any, card: dict[str, Any], reward_scale: float) -> nn.Module:
    """Have a network with a card's weights predict returns that are multiplied by `reward_scale`.

    This is the one place where a module's values change their unit. `CardGraphNet` has its last
    layer multiplied. We know no other network's last layer, so a forward hook multiplies its
    values. Either way, `net.loaded_card` then says what the layers hold, for when it is saved.
    """
    factor, net.loaded_card = reward_scale / card["reward_scale"], card
    if type(net) is CardGraphNet:
        net.loaded_card = card | {"reward_scale": reward_scale}  # type: ignore[assignment]
        for weights in net.value[-1].parameters():
            weights.detach().mul_(factor)
    elif factor != 1:
        net.register_forward_hook(functools.partial(_multiply_values, factor))
    return net


def _multiply_values(factor: float, net: Any, inputs: Any, outputs: Any) -> tuple[Tensor, Tensor]:
    return outputs[0], outputs[1] * factor


def weights_of(net: nn.Module, spec: NetworkSpec | None, card: dict[str, Any]) -> Weights:
    """A network's weights file. `spec` is for a user's own class, which the card then names.

    The stored outputs are those of a copy that is made from the arrays just as loading makes it.
    So the file loads, whatever device and precision the network itself has.
    """
    loaded = getattr(net, "loaded_card", {})
    card = card | {"reward_scale": loaded.get("reward_scale", card["reward_scale"])}
    card["began_by_imitation"] |= bool(loaded.get("began_by_imitation"))
    if getattr(net, "q_values", False) is True:
        card["q_values"] = True
    arrays = arrays_of(net)
    if any(np.isnan(array).any() for array in arrays.values()):
        raise SolitaireError("the network has diverged: some of its weights or buffers are NaN")
    if spec is None:
        return Weights(card, arrays)
    rules = as_rules(card["rules"])
    probe = new_probe(spec.rebuild(rules, arrays), rules)
    return Weights(card | {"network": spec.to_dict()}, arrays, probe)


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
    if network_kwargs is None:
        network_kwargs = getattr(net, "loaded_card", {}).get("network", {}).get("kwargs")
    spec = None if type(net) is CardGraphNet else NetworkSpec.checked(type(net), network_kwargs)

    outputs = check_network(net, rules)
    refusal = (
        f"this network is not what {type(net).__name__} makes from the arguments "
        f"{network_kwargs or {}}, so it could not be loaded again: give its network_kwargs, or put "
        "your changes in a class of your own"
    )
    try:
        card = new_card(rules, "graph", reward_scale=1, began_by_imitation=False)
        weights = weights_of(net, spec, card)
        again = network_from(weights, type(net))
    except SolitaireError as error:
        raise SolitaireError(f"{refusal} ({error})") from error
    if _layers(again) != _layers(net) or not reproduces_outputs(again, outputs):
        raise SolitaireError(refusal)
    weights.write(Path(path).expanduser())


def _layers(net: nn.Module) -> list[str]:
    return sorted(type(each).__name__ for each in net.modules() if not hasattr(each, "_orig_mod"))

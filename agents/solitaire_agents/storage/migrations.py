"""All the code that exists to read what earlier releases stored.

The readers call these functions first, so the rest of the package knows only today's formats.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from solitaire_env.rules import as_rules


def migrate_weights(card: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """Bring a card of format 1 or 2 up to format 3 in place, and return its arrays renamed."""
    if "reward_scale" not in card:
        changed = re.search(r"reward_scale=(\d[\d.e+-]*)", str(card.get("command")).split("&&")[-1])
        is_scaled = as_rules(card["rules"]).stock_size and card["policy"] != "search"
        card["reward_scale"] = float(changed[1]) if changed else 10.0 if is_scaled else 1.0
    card["format"] = 3
    if "progress" in card:
        arrays = {_checkpoint_name(name, card["policy"]): array for name, array in arrays.items()}
        if card["policy"] == "search":
            arrays |= _search_layers(arrays)
    if card["policy"] == "graph":
        arrays = {name.removeprefix("net."): array for name, array in arrays.items()}
    return arrays


def _checkpoint_name(name: str, policy: str) -> str:
    if name.startswith("optimizer/"):
        return f"state/{name}"
    if policy == "search":
        return re.sub(r"^network/(\w+)\.", r"state/\1/", name)
    return name.removeprefix("network/")


def _search_layers(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The layers that `search` plays with, which its checkpoints held only in training's form."""
    layer = {name.removeprefix("state/playing/"): array for name, array in arrays.items()}
    first = layer["first.weight"] * layer["units"]
    return {
        "first": first.T,
        "first_bias": layer["first.bias"] - first @ layer["centre"],
        "hidden": layer["hidden.weight"],
        "hidden_bias": layer["hidden.bias"],
        "out": layer["out.weight"][0],
    }


def parameter_name(stored: str, names: Sequence[str]) -> str:
    """Checkpoints of formats 1 and 2 give a parameter's place in its optimizer, not its name."""
    return names[int(stored)] if stored.isdecimal() else stored


def migrate_settings(settings: dict[str, Any]) -> None:
    """Complete the run.json of an earlier release in place."""
    hyperparameters = settings.get("hyperparameters")
    is_plain_ppo = settings["format"] == 1 and settings.get("policy") == "graph"
    if is_plain_ppo and isinstance(hyperparameters, dict):
        settings["hyperparameters"] = {"play_out": 1.0, "sample_share": 1.0} | hyperparameters


def origin_of(card: Mapping[str, Any]) -> Any:
    """What made some weights: their name, their run's settings or, in format 1, its command."""
    return card.get("name") or card.get("settings") or card.get("command")


def without_seeds(origin: object) -> str:
    """An origin that is a name or a command, as it is for every seed."""
    return re.sub(r" --seed \d+", "", str(origin))

"""All the code that exists to read what earlier releases stored.

The readers call these functions first, so the rest of the package knows only today's formats.
"""

import ast
import functools
import hashlib
import itertools
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, Rules
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.rules import as_rules, hashed_rules
from solitaire_env.support.checks import brief

#: Releases up to 0.2.0 ended a row with one of these, where `weights` now stands.
OLD_CHECKSUM_COLUMNS = ("setup", "code")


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


def prompt_version_of(entry: Mapping[str, Any]) -> int | None:
    """Of a row or a record. Records of version 1 have replies, but do not name their version."""
    version = str(entry.get("prompt_version") or ("1" if "replies" in entry else ""))
    version = version.removesuffix(".0")
    if version and not version.isdecimal():
        raise FormatError(f"prompt_version must be a whole number, not {brief(version)}")
    return int(version) if version else None


@functools.cache
def rules_named(text: str) -> Rules:
    """The rules of a row. A new preset changes how they are written, so the text is not enough."""
    preset, _, changes = text.partition(" (")
    fields = {}
    for field, value in re.findall(r"(\w+)=(\[.*?\]|[^,)]+)", changes):
        try:
            fields[field] = ast.literal_eval(value)
        except (ValueError, SyntaxError):  # a word, such as up-or-down
            fields[field] = value
    return Rules.named(preset, **fields)


def is_unchecked(entry: Mapping[str, Any], name: str, weights: str) -> bool:
    """Whether a game does not say which weights played it, though this player's could change.

    `.save()` and `write_records` wrote such games up to release 0.3.0.
    """
    can_change = weights != "none" and not is_shipped(name, weights)
    return can_change and not (entry.get("weights") or entry.get("setup"))


def had_other_step_limit(end: str, steps: int, limit: int) -> bool:
    """Rows that were saved up to release 0.3.0 do not name their step limit, but may show it."""
    return steps > limit or (end == "step limit" and steps < limit)


def is_shipped(name: str, weights: str) -> bool:
    """Whether this is the `weights` of a built-in agent, whose name stands for them."""
    return weights == "w" + _digest(name)


def earlier_setups(
    source: str, model: Path | None, rules: Rules, seed: int, step_limit: int, review_states: int
) -> set[str]:
    """The `setup` checksums that releases up to 0.2.0 could have stored for a player.

    They knew a player by these, whatever its name in the file. `model` is its file of weights,
    unless they are shipped.
    """
    module = source.rpartition(":")[0]
    module = module if module.endswith(".py") else getattr(sys.modules.get(module), "__file__", "")
    if model:
        source = hashlib.blake2b(model.read_bytes()).hexdigest()
    elif module and os.path.isfile(module):
        source += f" {hashlib.blake2b(Path(module).read_bytes()).hexdigest()}"
    run = ["0.1.0", hashed_rules(rules), source]
    return {
        "s" + _digest(json.dumps([*run, kind, seed, step_limit, review]))
        for kind, review in itertools.product(KINDS, (None, 500_000, review_states))
    }


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()

"""What it takes to read the rows and records of earlier releases."""

import hashlib
import itertools
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from solitaire_env import FormatError, Rules
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.rules import hashed_rules
from solitaire_env.support.checks import brief

from .finding import find_model

#: Releases up to 0.2.0 ended a row with one of these, where `weights` now stands.
OLD_CHECKSUM_COLUMNS = ("setup", "code")


def prompt_version_of(entry: Mapping[str, Any]) -> int | None:
    """Of a row or a record. Records of version 1 have replies, but do not name their version."""
    version = str(entry.get("prompt_version") or ("1" if "replies" in entry else ""))
    if version and not version.isdecimal():
        raise FormatError(f"prompt_version must be a whole number, not {brief(version)}")
    return int(version) if version else None


def had_other_step_limit(end: str, steps: int, limit: int) -> bool:
    """Rows that were saved up to release 0.3.0 do not name their step limit, but may show it."""
    return steps > limit or (end == "step limit" and steps < limit)


def is_shipped(name: str, weights: str) -> bool:
    """Whether this is the `weights` of a built-in agent, whose name stands for them."""
    return weights == "w" + _digest(name)


def earlier_setups(
    source: str, shipped: bool, rules: Rules, seed: int, step_limit: int, review_states: int
) -> set[str]:
    """The `setup` checksums that releases up to 0.2.0 could have stored for a player.

    They knew a player by these, whatever its name in the file.
    """
    module = source.rpartition(":")[0]
    module = module if module.endswith(".py") else getattr(sys.modules.get(module), "__file__", "")
    if not shipped and (path := find_model(source)):
        source = hashlib.blake2b(path.read_bytes()).hexdigest()
    elif module and os.path.isfile(module):
        source += f" {hashlib.blake2b(Path(module).read_bytes()).hexdigest()}"
    run = ["0.1.0", hashed_rules(rules), source]
    return {
        "s" + _digest(json.dumps([*run, kind, seed, step_limit, review]))
        for kind, review in itertools.product(KINDS, (None, 500_000, review_states))
    }


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()

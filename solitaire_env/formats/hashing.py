"""The form in which rules go into the hashes that reviews and results store."""

import dataclasses
from typing import Any

from ..rules import Rules

__all__ = ["hashed_rules"]

# Never add to these: stored hashes would stop matching.
_FIRST_FIELDS = "decks piles build match runs runs_to_empty merci merci_target head_start"


def hashed_rules(rules: Rules) -> dict[str, Any]:
    """The first release's fields, and any later field that does not have its default."""
    values = rules.to_dict()
    changed = [f.name for f in dataclasses.fields(rules) if getattr(rules, f.name) != f.default]
    return {name: values[name] for name in (*_FIRST_FIELDS.split(), *changed)}

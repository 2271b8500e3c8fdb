"""The games, their small forms and their relatives: their rules, env ids and step limits.

These are plain values. `Rules.named` makes rules of them, and docs/rules.md explains each field.
"""

from typing import Any, NamedTuple

_WINGS = (6, *[5] * 8, 6)

#: The fields of each preset that differ from the defaults of `Rules`.
VARIANTS: dict[str, dict[str, Any]] = {
    "fortress-of-mercy": dict(decks=1, piles=_WINGS, build="up-or-down", runs=True, merci=1),
    "marie-rose": dict(decks=3, piles=(5,) * 12, runs=True, runs_to_empty=True),
    "fortress": dict(decks=1, piles=_WINGS, build="up-or-down"),
    "forty-thieves": dict(decks=2, piles=(4,) * 10),
    "josephine": dict(decks=2, piles=(4,) * 10, runs=True, runs_to_empty=True),
    "streets-and-alleys": dict(decks=1, piles=(7,) * 4 + (6,) * 4, match="any"),
    "beleaguered-castle": dict(decks=1, piles=(6,) * 8, match="any", head_start=4),
}
VARIANTS["mini-fortress"] = VARIANTS["fortress-of-mercy"] | dict(piles=(5,) * 4, head_start=32)
VARIANTS["mini-rose"] = VARIANTS["marie-rose"] | dict(decks=1, piles=(3,) * 8)


class EnvId(NamedTuple):
    """What an env id plays by default. Each step limit is far above the length of a win."""

    preset: str
    step_limit: int


GENERAL_ID = "Solitaire-v0"
#: A new id takes the limit of the general one, under which results of its rules may be stored.
ENV_IDS = {
    "FortressOfMercy-v0": EnvId("fortress-of-mercy", 1000),
    "MarieRose-v0": EnvId("marie-rose", 2000),
    "MiniFortress-v0": EnvId("mini-fortress", 2000),
    "MiniRose-v0": EnvId("mini-rose", 2000),
    GENERAL_ID: EnvId("fortress-of-mercy", 2000),
}

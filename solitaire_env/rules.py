"""Variants as frozen values."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from .errors import RulesError
from .support.checks import brief, one_of, whole_number
from .variants import VARIANTS

__all__ = ["PRESETS", "Rules", "RulesLike", "as_rules"]

MAX_DECKS = 3
MAX_PILES = 24
MAX_MERCI = 52


@dataclasses.dataclass(frozen=True)
class Rules:
    """A solitaire variant. docs/rules.md explains each field."""

    #: How many decks of 52 cards are shuffled together.
    decks: int
    #: How many cards are dealt to each tableau pile. The rest form the stock.
    piles: tuple[int, ...]
    #: Whether a card goes only on the next higher rank, or on the next lower one too.
    build: Literal["down", "up-or-down"] = "down"
    #: Whether a card goes only on its own suit.
    match: Literal["suit", "any"] = "suit"
    #: Whether a run of cards may move as a unit.
    runs: bool = False
    #: Whether a run may also move to an empty pile.
    runs_to_empty: bool = False
    #: How many merci moves a game has. One moves any tableau card to the top of a pile.
    merci: int = 0
    #: Whether a merci may go to any pile, or only to the top of its own.
    merci_target: Literal["any", "own"] = "any"
    #: How many cards begin on the foundations.
    head_start: int = 0

    def __post_init__(self) -> None:
        def keep(field: str, value: object) -> None:
            object.__setattr__(self, field, value)

        keep("decks", whole_number("decks", self.decks, 1, MAX_DECKS, RulesError))
        keep("piles", _pile_sizes(self.piles, self.cards))
        keep("merci", whole_number("merci", self.merci, 0, MAX_MERCI, RulesError))
        keep("head_start", whole_number("head_start", self.head_start, 0, self.cards, RulesError))
        one_of("build", self.build, ("down", "up-or-down"), RulesError)
        one_of("match", self.match, ("suit", "any"), RulesError)
        one_of("merci_target", self.merci_target, ("any", "own"), RulesError)
        for switch in ("runs", "runs_to_empty"):
            value = getattr(self, switch)
            if not isinstance(value, bool | np.bool_):
                raise RulesError(f"{switch} must be true or false, not {brief(value)}")
            keep(switch, bool(value))
        if self.merci and self.decks > 1:
            raise RulesError(f"merci moves need a one-deck game, and decks is {self.decks}")

    @classmethod
    def named(cls, name: str, /, **changes: Any) -> "Rules":
        """A preset, with any fields changed."""
        return PRESETS[one_of("the game", name, PRESETS, RulesError)].replace(**changes)

    def replace(self, /, **changes: Any) -> "Rules":
        """These rules with some fields changed."""
        _check_field_names(changes)
        return dataclasses.replace(self, **changes) if changes else self

    def to_dict(self) -> dict[str, Any]:
        """Every field, as JSON values."""
        return {**dataclasses.asdict(self), "piles": list(self.piles)}

    @property
    def name(self) -> str | None:
        """The preset that these rules equal, if any."""
        return _PRESET_NAMES.get(self)

    @property
    def cards(self) -> int:
        """How many cards the game has."""
        return 52 * self.decks

    @property
    def stock_size(self) -> int:
        """How many cards are dealt to the stock."""
        return max(0, self.cards - self.head_start - sum(self.piles))

    def __str__(self) -> str:
        """The nearest preset and what differs from it: `marie-rose (head_start=20)`."""

        def changes(name: str) -> list[str]:
            preset = PRESETS[name].to_dict()
            return [f"{key}={val}" for key, val in self.to_dict().items() if val != preset[key]]

        nearest = min(PRESETS, key=lambda name: len(changes(name)))
        return self.name or f"{nearest} ({', '.join(changes(nearest))})"


RulesLike: TypeAlias = Rules | str | Mapping[str, Any]
FIELDS = tuple(field.name for field in dataclasses.fields(Rules))


def as_rules(rules: object, base: str | None = None) -> Rules:
    """Rules from a value, a name or a dict of fields. With `base`, a dict changes that preset."""
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, str):
        return Rules.named(rules)
    if not isinstance(rules, Mapping):
        raise RulesError(f"rules must be a Rules, a name or a dict of fields, not {brief(rules)}")
    _check_field_names(rules)
    if base is not None:
        return Rules.named(base, **rules)
    for field in ("decks", "piles"):
        if field not in rules:
            raise RulesError(f"the rules do not give {field!r}")
    return Rules(**rules)


def _check_field_names(fields: Iterable[object]) -> None:
    for field in fields:
        if field not in FIELDS:
            raise RulesError(f"{brief(field)} is not a rule; the rules are {', '.join(FIELDS)}")


def _pile_sizes(piles: object, cards: int) -> tuple[int, ...]:
    if isinstance(piles, np.ndarray):
        piles = piles.tolist()
    if not isinstance(piles, list | tuple | range):
        raise RulesError(f"piles must list the cards dealt to each pile, not {brief(piles)}")
    if not 1 <= len(piles) <= MAX_PILES:
        raise RulesError(f"piles must list 1 to {MAX_PILES} piles, not {len(piles):,}")
    sizes = tuple(whole_number("each of piles", size, 0, cards, RulesError) for size in piles)
    if sum(sizes) > cards:
        raise RulesError(f"piles take {sum(sizes)} cards, and the decks hold only {cards}")
    return sizes


PRESETS = {name: Rules(**fields) for name, fields in VARIANTS.items()}
_PRESET_NAMES = {rules: name for name, rules in PRESETS.items()}

"""Variants as frozen values."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from .errors import RulesError
from .support.checks import brief, counted, one_of, whole_number
from .variants import ENV_IDS, GENERAL_ID, VARIANTS

MAX_DECKS = 3
MAX_PILES = 24
MAX_MERCI = 52
# Never add to these: stored hashes would stop matching.
_FIRST_FIELDS = "decks piles build match runs runs_to_empty merci merci_target head_start"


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
        """A preset, by its name or its env id in any letter case, with any fields changed."""
        return PRESETS[_preset_name(name)].replace(**changes)

    def replace(self, /, **changes: Any) -> "Rules":
        """These rules with some fields changed."""
        _check_field_names(changes)
        return dataclasses.replace(self, **changes) if changes else self

    def to_dict(self) -> dict[str, Any]:
        """Every field, as JSON values."""
        return {**dataclasses.asdict(self), "piles": list(self.piles)}

    def describe(self) -> str:
        """The rules in plain English, one topic a line."""
        topics = (_deal, _foundations, _building, _stock, _merci)
        return "\n".join(filter(None, (topic(self) for topic in topics)))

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


def _preset_name(name: object) -> str:
    key = name.lower().removeprefix("solitaire_env:") if isinstance(name, str) else ""
    if key == GENERAL_ID.lower():
        raise RulesError(f"{GENERAL_ID} plays any rules, so name a game: {', '.join(PRESETS)}")
    names = {env_id.lower(): preset for env_id, (preset, _) in ENV_IDS.items()}
    found = key if key in PRESETS else names.get(key, name)
    return one_of("the game", found, PRESETS, RulesError)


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


# These sentences are part of a language model's prompt: a change needs a new `PROMPT_VERSION`.
def _deal(rules: Rules) -> str:
    text = f"This solitaire uses {counted(rules.decks, 'deck')} of 52 cards. "
    if rules.head_start:
        text += f"The foundations start with the lowest {counted(rules.head_start, 'card')}. "
    *sizes, last = map(str, rules.piles)
    heights = last if set(sizes) <= {last} else f"{', '.join(sizes)} and {last}"
    dealt = rules.cards - rules.head_start - rules.stock_size
    return text + (
        f"The tableau is dealt {counted(dealt, 'card')}, face up, in "
        f"{counted(len(rules.piles), 'pile')} of {'at most ' * (dealt < sum(rules.piles))}"
        f"{heights}."
    )


def _foundations(rules: Rules) -> str:
    return (
        f"You win by moving every card to the {4 * rules.decks} foundations, which are built up "
        "in suit from ace to king, one top card at a time. Cards never leave a foundation. You "
        "lose if no move is left."
    )


def _building(rules: Rules) -> str:
    both_ways = rules.build == "up-or-down"
    text = (
        "The top card of a pile may move onto another pile's top card if it is one rank "
        f"{'lower or higher' if both_ways else 'lower'} than that card and of "
        f"{'the same' if rules.match == 'suit' else 'any'} suit. Ranks do not wrap from king to "
        "ace. "
    )
    if rules.runs:
        text += (
            "A run is the top cards of a pile, each built on the one below"
            f"{', with ranks going one way' * both_ways}. It may move as a unit, in the same "
            "order, if its deepest card fits. "
        )
    else:
        text += "Cards move one at a time. "
    if rules.runs and rules.runs_to_empty:
        return text + "An empty pile takes any top card or run."
    return text + "An empty pile takes any top card, but only one."


def _stock(rules: Rules) -> str:
    if not rules.stock_size:
        return ""
    return (
        f"The stock starts with {counted(rules.stock_size, 'card')}, face down. At any time you "
        "may turn its next card onto the waste, whose top card may move to a pile or a "
        "foundation. There is no redeal."
    )


def _merci(rules: Rules) -> str:
    if not rules.merci:
        return ""
    what = {
        "any": "any tableau card, buried or not, on top of any pile, its own or an empty one too",
        "own": "any buried tableau card on top of its own pile",
    }[rules.merci_target]
    return (
        f"A game has {counted(rules.merci, 'merci move')}, to use at any time. A merci puts "
        f"{what}, whatever its rank and suit."
    )


PRESETS = {name: Rules(**fields) for name, fields in VARIANTS.items()}
_PRESET_NAMES = {rules: name for name, rules in PRESETS.items()}


def hashed_rules(rules: Rules) -> dict[str, Any]:
    """What stored hashes cover: the first release's fields, and later ones that are changed."""
    values = rules.to_dict()
    changed = [f.name for f in dataclasses.fields(rules) if getattr(rules, f.name) != f.default]
    return {name: values[name] for name in (*_FIRST_FIELDS.split(), *changed)}

"""The envs' keywords and reset options: checked, and turned into what kernels and specs take."""

import dataclasses
import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..deals import MAX_DEAL, TRAINING_DEALS, DealsLike, as_deals, check_deal
from ..engine import board
from ..engine.actions import numbering_for
from ..engine.dealing import dealer_for
from ..engine.episode import SETTINGS
from ..engine.state import Array
from ..errors import SolitaireError
from ..formats.positions import check_position
from ..rules import Rules
from ..support.checks import brief, finite_number, one_of

_RANGE = ("start", "stop", "step")


def settings_for(
    rules: Rules,
    *,
    reward: str = "cards",
    move_cost: float = 0.0,
    repeats: str,
    on_illegal: str,
    step_limit: int = MAX_DEAL,
    autoreset: bool = False,
    ended_unchecked: bool = False,
) -> Array:
    """A one-item SETTINGS array."""
    one_of("on_illegal", on_illegal, ("ignore", "terminate", "raise"))
    c = np.zeros(1, SETTINGS)
    c["dealer"] = dealer_for(rules)
    c["numbering"] = numbering_for(rules)
    c["step_limit"] = step_limit
    c["move_cost"] = finite_number("move_cost", move_cost)
    c["pay_cards"] = one_of("reward", reward, ("cards", "win")) == "cards"
    c["mask_repeats"] = one_of("repeats", repeats, ("mask", "allow")) == "mask"
    c["illegal_ends"] = on_illegal == "terminate"
    c["illegal_raises"] = on_illegal == "raise"
    c["autoreset"] = autoreset
    c["ended_unchecked"] = ended_unchecked
    return c


def read_deals(deals: DealsLike | None) -> Sequence[int]:
    """The deals that an env draws from. A dict is a range, as a spec holds it."""
    if isinstance(deals, Mapping) and deals.keys() == {*_RANGE}:
        deals = range(*(deals[part] for part in _RANGE))
    return TRAINING_DEALS if deals is None else as_deals(deals)


def check_options(options: object, *more: str) -> Mapping[str, Any]:
    """The options of a reset, refused if a key is not "deal", "position" or one of `more`."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise SolitaireError(f"options must be a dict, not {brief(options)}")
    for key in options:
        if key != "minari_autoseed":  # Minari's DataCollector passes on its own option
            one_of("each key of options", key, ("deal", "position", *more))
    return options


def read_start(rules: Rules, deal: object, position: object) -> int | Array | None:
    """The deal or the state that one row's options choose, if they choose one."""
    if position is None:
        return None if deal is None else check_deal(deal)
    if deal is not None:
        raise SolitaireError("options may give a deal or a position, not both")
    return board.from_position(rules, check_position(rules, position))


class PlainSpec:
    """An env's `spec`, which holds each keyword in a form that survives `to_json`."""

    def __get__(self, env: Any, owner: type) -> EnvSpec | None:
        return None if env is None else vars(env).get("spec")

    def __set__(self, env: Any, spec: EnvSpec | None) -> None:
        if spec is not None:
            spec = dataclasses.replace(spec, kwargs=_plain(spec.kwargs))
        vars(env)["spec"] = spec


def _plain(value: Any, key: str = "") -> Any:
    if isinstance(value, range) and key == "deals":
        parts = {part: getattr(value, part) for part in _RANGE}
        return f"{value.start}:{value.stop}" if value.step == 1 else parts
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(item, name) for name, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | Iterator):
        return [_plain(item) for item in value]
    return value

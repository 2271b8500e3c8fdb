"""A player made ready to be evaluated."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from solitaire_env import Rules
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.support.checks import one_of

from ..loading import as_player
from ..parallel.pool import NotPortableError, pack, unpack
from ..players import BuiltIn, BuiltInPolicy, is_planner


@dataclasses.dataclass(frozen=True)
class NamedPlayer:
    player: Any
    name: str
    observation: str
    sees_stock: bool
    #: The name or path that it was loaded from, if any.
    source: str | None

    @property
    def is_policy(self) -> bool:
        """Whether it plays a batch of games at once."""
        is_agent = callable(getattr(self.player, "start", None))
        return isinstance(self.player, BuiltInPolicy) or is_planner(self.player) or not is_agent

    def check(self, rules: Rules) -> None:
        """Refuse a game that a built-in or a model cannot play, before any work starts."""
        if check := getattr(self.player, "_check", None):
            check(rules)

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            payload = pack(self.player)
        except NotPortableError:
            if self.source is None:
                raise
            payload = None
        return _rebuild, (payload, self.name, self.observation, self.sees_stock, self.source)


def _rebuild(
    payload: bytes | None, name: str, observation: str, sees_stock: bool, source: str | None
) -> NamedPlayer:
    """A player that does not survive pickling is loaded again from where it came."""
    try:
        player = as_player(source) if payload is None else unpack(payload)
    except NotPortableError:
        if source is None:
            raise
        player = as_player(source)
    return NamedPlayer(player, name, observation, sees_stock, source)


def name_player(given: Any, observation: str = "flat", name: str | None = None) -> NamedPlayer:
    """`observation` is for a player that does not name its own kind."""
    one_of("observation", observation, KINDS)
    player = as_player(given)
    own = getattr(player, "observation", None)
    if isinstance(own, str):
        observation = one_of("a player's observation", own, KINDS)
    source = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    sees_stock = getattr(player, "sees_stock", False) is True
    return NamedPlayer(player, name or _name_of(player, source), observation, sees_stock, source)


def named_apart(named_players: Sequence[NamedPlayer]) -> list[NamedPlayer]:
    """The same players, with a number after each name that is already taken."""
    taken: dict[str, NamedPlayer] = {}
    for named in named_players:
        name, copies = named.name, 1
        while name in taken:
            copies += 1
            name = f"{named.name} ({copies})"
        taken[name] = dataclasses.replace(named, name=name)
    return list(taken.values())


def _name_of(player: Any, source: str | None) -> str:
    if source is not None:
        versioned = isinstance(player, BuiltIn) and player.name.startswith(f"{source}-v")
        return player.name if versioned else source
    names = (getattr(player, attribute, None) for attribute in ("name", "__name__"))
    return next((name for name in names if isinstance(name, str) and name), type(player).__name__)

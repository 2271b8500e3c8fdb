"""A player made ready to be evaluated."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

from solitaire_env.encodings.encoding import KINDS
from solitaire_env.support.checks import one_of

from ..jobs.pools import NotPortableError, pack, unpack
from ..loading import as_player, module_file
from ..players import BuiltIn, BuiltInPolicy, TextPlayer, is_planner
from .dependencies import files_of_player, files_read


@dataclasses.dataclass
class NamedPlayer:
    player: Any
    name: str
    observation: str
    #: The name or path that it was loaded from, if any.
    source: str | None
    #: For a run that may be resumed, the user's files that loading it read.
    files_loaded: set[Path] | None = None
    #: For such a run, those that it has read in play.
    files_played: set[Path] = dataclasses.field(default_factory=set)

    @property
    def sees_stock(self) -> bool:
        return getattr(self.player, "sees_stock", False) is True

    @property
    def prompt_version(self) -> int | None:
        return self.player.prompt_version if isinstance(self.player, TextPlayer) else None

    @property
    def plays_batches(self) -> bool:
        one_at_a_time = callable(getattr(self.player, "start", None)) or self.prompt_version
        return (
            isinstance(self.player, BuiltInPolicy) or is_planner(self.player) or not one_at_a_time
        )

    # A player that does not survive pickling is loaded again from its source.
    def __getstate__(self) -> dict[str, Any]:
        try:
            return vars(self) | {"player": pack(self.player)}
        except NotPortableError:
            if self.source is None:
                raise
            return vars(self) | {"player": b""}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        try:
            self.player = unpack(state["player"])
        except NotPortableError:
            if self.source is None:
                raise
            self.player = as_player(self.source)


def name_player(given: Any, observation: str = "flat", *, resumable: bool = False) -> NamedPlayer:
    """`observation` is for a player that does not name its own kind."""
    source = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    with files_read() if resumable else contextlib.nullcontext(set[Path]()) as files:
        player = as_player(given)
    if isinstance(own := getattr(player, "observation", None), str):
        observation = one_of("a player's observation", own, KINDS)
    named = NamedPlayer(player, _name_of(player, source), observation, source)
    if resumable and source:
        if isinstance(player, BuiltIn) and not module_file(source):
            # `identity` covers its weights, but its class may come from outside our packages.
            source, files = f"{type(player).__module__}:", set()
        named.files_loaded = files_of_player(module_file(source), files)
    return named


def _name_of(player: Any, source: str | None) -> str:
    if source is not None:
        versioned = isinstance(player, BuiltIn) and player.name.startswith(f"{source}-v")
        return player.name if versioned else source
    names = (getattr(player, attribute, None) for attribute in ("name", "__name__"))
    return next((name for name in names if isinstance(name, str) and name), type(player).__name__)

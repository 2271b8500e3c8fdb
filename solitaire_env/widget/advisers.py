"""Turns what a widget is given as `hint` or `policy` into a function of a game."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..batch import GameBatch
from ..errors import SolitaireError
from ..game import Game, rewound
from ..moves import Move
from ..support.checks import brief


class Adviser(NamedTuple):
    ask: Callable[[Game], Any]
    #: The player or the function, which may say whether it `sees_stock`, and may have a `value`.
    source: Any


def as_adviser(name: str, given: Any, method: str) -> Adviser | None:
    """`given` is None, an object with that method, a function that does the same, or a player."""
    if given is None:
        return None
    if isinstance(given, type) or not callable(getattr(given, method, None)):
        if _is_function_of_a_game(given):
            return Adviser(given, given)
        given = _as_player(name, given, method)
    return Adviser(getattr(given, method), given)


def odds(policy: Adviser, game: Game) -> dict[Move, float]:
    """The policy's probability of each move."""
    given = policy.ask(game.copy())
    if not isinstance(given, Mapping):
        raise SolitaireError(f"it returned {brief(given)}, and not {{move: probability}}")
    return {Move.parse(str(move)): float(chance) for move, chance in given.items()}


def values(policy: Adviser | None, game: Game) -> dict[int, float]:
    """The policy's value of the position before each move, by step, if it has a value."""
    if not (policy and callable(getattr(policy.source, "value", None)) and game.history):
        return {}
    positions = [rewound(game, step) for step in range(len(game.history))]
    batch = GameBatch.from_games(positions)
    seen = batch.observe(getattr(policy.source, "observation", "flat"))
    found = map(float, policy.source.value(game.rules)(seen, batch.masks()))
    return {step: value for step, value in enumerate(found) if math.isfinite(value)}


def _is_function_of_a_game(given: Any) -> bool:
    """A policy takes observations and masks. So does a torch module, whose call takes anything."""
    if not callable(given) or isinstance(given, type):
        return False
    try:
        inspect.signature(given).bind("game")
    except TypeError:
        return False
    return not hasattr(given, "state_dict")


def _as_player(name: str, given: Any, method: str) -> Any:
    # The games' one use of the agents, which alone know the kinds of player.
    from solitaire_agents.loading import as_player

    wanted = f"{name} must be a function of a game, or a player with a {method} method"
    try:
        player = as_player(given)
    except SolitaireError as error:
        raise SolitaireError(f"{wanted}: {error}") from error
    if not callable(getattr(player, method, None)):
        raise SolitaireError(f"{wanted}: {brief(given)} picks moves, but gives no odds for them")
    return player

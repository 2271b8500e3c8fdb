"""The policies, agents and planners that users write, each fitted to `Player`."""

import inspect
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import Game, GameBatch, Rules, SolitaireError
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.support.checks import brief, one_of

from .base import Act, BatchPlayer, Player, Turn, name_of


@runtime_checkable
class Agent(Protocol):
    """A player that plays one game at a time, and may keep a plan or a memory."""

    def start(self, rules: Rules, rng: np.random.Generator) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""


@runtime_checkable
class Planner(Protocol):
    """A player that searches ahead, in many games at once."""

    def plan(self, games: GameBatch, ids: NDArray[np.int64]) -> ArrayLike:
        """An action for each row.

        `games` is the planner's own copy of the games in play, with the unseen cards reshuffled.
        `ids[i]` is a random number that stays with a game as its row changes.
        """


def adapt(given: Any, observation: str = "flat") -> Player:
    """`observation` is for a player that does not name its own kind."""
    if isinstance(given, Player):
        return given
    starts, plans = (callable(getattr(given, method, None)) for method in ("start", "plan"))
    if plans and (starts or callable(given)):  # an agent or a policy may have a helper named so
        plans = list(inspect.signature(given.plan).parameters)[:2] == ["games", "ids"]
    if not (plans or starts or callable(given)):
        raise SolitaireError(
            f"{brief(given)} is no player: give a policy (observations, masks) -> actions, an "
            "agent with start(rules, rng), a planner with plan(games, ids), or a TextPlayer"
        )
    return (_Planner if plans else _Agent if starts else _Policy)(given, observation)


class _Adapter(Player):
    def __init__(self, given: Any, observation: str) -> None:
        self._given, self.name = given, name_of(given)
        self.sees_stock = getattr(given, "sees_stock", False) is True
        if isinstance(own := getattr(given, "observation", None), str):
            observation = one_of("a player's observation", own, KINDS)
        self.observation = observation


class _Agent(_Adapter):
    def start_at(self, game: Game, rng: np.random.Generator) -> Act:
        return self._given.start(game.rules, rng)


class _Policy(_Adapter, BatchPlayer):
    def actions_for(self, turn: Turn) -> Any:
        return self._given(turn.observations, turn.masks)


class _Planner(_Adapter, BatchPlayer):
    needs_shuffled_rows = True

    def actions_for(self, turn: Turn) -> Any:
        return self._given.plan(turn.games(), turn.ids)

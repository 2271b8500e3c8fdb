"""Observations and actions for a Game, with no env."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..engine import board
from ..engine.state import Array
from ..errors import RulesError, SolitaireError
from ..game import Game, state_of
from ..moves import Move
from ..rules import Rules, RulesLike, as_rules
from ..support.checks import brief, one_of
from .cards import Cards
from .flat import Flat
from .graph import Graph
from .kind import ObservationKind, take
from .numbering import ActionNumbering

#: The kinds of observation, by the name that `observation=` takes. A released layout never
#: changes: a new one gets a new name.
KINDS: dict[str, type[ObservationKind]] = {"flat": Flat, "cards": Cards, "graph": Graph}
_RULES_KEY = "_solitaire_rules"


class Encoding:
    """How games of one variant look to an agent, and what its action numbers mean.

    `observation` is "flat", "cards" or "graph". `observation_space` and `action_space` are those
    of an env with the same rules.
    """

    #: The version of the layouts and the numbering. Stored weights name the one they need.
    version = 0

    def __init__(self, rules: RulesLike, observation: str = "flat") -> None:
        self.rules = rules = as_rules(rules)
        # These two work on the engine's states, and are internal.
        self.kind = KINDS[one_of("observation", observation, KINDS)](rules)
        self.numbering = ActionNumbering(rules)
        self.action_space: spaces.Discrete[np.int64] = spaces.Discrete(self.numbering.size)
        self.observation_space: Any = self.kind.space
        # Trainers hand a policy the spaces alone, and ours must know which game they are of.
        vars(self.observation_space)[_RULES_KEY] = rules.to_dict()

    def observe(self, game: Game) -> Any:
        """The observation that an env would give in the game's position."""
        return take(self.kind.observe(self._state_of(game)), 0)

    def mask(self, game: Game) -> NDArray[np.int8]:
        """The legal actions by the bare rules, repeats included. All ones once the game is over."""
        return self.numbering.mask(self._state_of(game))

    def action_to_move(self, game: Game, action: int) -> Move:
        """The move that an action plays here. Raises IllegalMoveError if it plays none."""
        return self.numbering.move_at(self._state_of(game), action)

    def move_to_action(self, game: Game, move: Move | str) -> int:
        """The action that plays a legal move or token."""
        return self.numbering.action_at(self._state_of(game), move)

    def decode(self, observation: Any, rng: np.random.Generator | int | None = None) -> Game:
        """The game that an observation shows, with the unseen cards in random order."""
        position = board.to_position(self.kind.read(observation))
        return Game.from_position(self.rules, position).determinize(rng)

    def _state_of(self, game: Game) -> Array:
        if not isinstance(game, Game):
            raise SolitaireError(f"expected a Game, not {brief(game)}")
        rules = game.rules
        if rules != self.rules and rules.replace(head_start=self.rules.head_start) != self.rules:
            raise RulesError(f"this encoding is for {self.rules}, and the game is {rules}")
        return state_of(game)


def rules_of_space(space: spaces.Space[Any]) -> Rules | None:
    """The rules of the env that an observation space came from, if it is one of ours."""
    fields = getattr(space, _RULES_KEY, None)
    return None if fields is None else as_rules(fields)

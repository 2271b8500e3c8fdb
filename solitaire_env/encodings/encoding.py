"""Observations and actions for a Game, with no env."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from ..cards import FIRST_CARD, NAMES
from ..engine import board, calls
from ..engine import observation as layout
from ..engine.actions import numbering_for
from ..engine.moves import NO_MOVE
from ..engine.state import Array
from ..errors import FormatError, IllegalMoveError, RulesError, SolitaireError
from ..game import Game
from ..moves import Move
from ..rules import RulesLike, as_rules
from ..support.checks import brief, one_of, whole_number


class Encoding:
    """How games of one variant look to an agent, and what its action numbers mean."""

    #: Changes whenever a layout or the numbering does. Stored weights name the one they need.
    version = 0

    def __init__(self, rules: RulesLike, observation: str = "flat") -> None:
        self.rules = rules = as_rules(rules)
        self._flat = one_of("observation", observation, ("flat", "cards")) == "flat"
        self._numbering = numbering_for(rules)
        self._actions = int(self._numbering["size"][0])
        self.action_space: spaces.Discrete[np.int64] = spaces.Discrete(self._actions)
        self.observation_space: spaces.Box[Any]
        if self._flat:
            size = sum(layout.flat_sections(rules).values())
            self.observation_space = spaces.Box(0, 1, (size,), np.float32)
        else:
            last_pile = max(len(rules.piles), 4 * rules.decks) - 1
            high = np.tile([52, layout.MERCI_TOKEN, last_pile, rules.cards], (rules.cards + 1, 1))
            self.observation_space = spaces.Box(0, high, dtype=np.int32)
        # Trainers hand a policy the spaces alone, and ours must know which game they are of.
        vars(self.observation_space)["_solitaire_rules"] = rules.to_dict()

    def observe(self, game: Game) -> NDArray[Any]:
        out = np.empty(self.observation_space.shape, self.observation_space.dtype)
        if self._flat:
            calls.observe_flat(self._state_of(game), out)
        else:
            calls.observe_tokens(self._state_of(game), out.reshape(1, -1))
        return out

    def mask(self, game: Game) -> NDArray[np.int8]:
        """The legal actions by the bare rules, repeats included. All ones once the game is over."""
        state = self._state_of(game)
        legal = board.legal_codes(state, every_empty_pile=False)
        calls.number_moves(self._numbering, state, legal)
        mask = np.full(self._actions, len(legal) == 0, np.int8)
        mask[legal] = 1
        return mask

    def action_to_move(self, game: Game, action: int) -> Move:
        """The move that an action plays here. Raises IllegalMoveError if it plays none."""
        return self._move_at(self._state_of(game), action)

    def move_to_action(self, game: Game, move: Move | str) -> int:
        """The action that plays a legal move or token."""
        return self._action_at(self._state_of(game), move)

    def decode(self, observation: ArrayLike, rng: np.random.Generator | int | None = None) -> Game:
        """The game that an observation shows, with the unseen cards in random order."""
        return Game.from_position(
            self.rules, board.to_position(self._read(observation))
        ).determinize(rng)

    def _read(self, observation: ArrayLike) -> Array:
        """The state that an observation shows, with the unseen cards sorted."""
        seen = np.asarray(observation)
        if seen.shape != self.observation_space.shape or seen.dtype.kind not in "iuf":
            raise SolitaireError(
                f"an observation of {self.rules} is numbers of shape "
                f"{self.observation_space.shape}, not {seen.dtype} of shape {seen.shape}"
            )
        if not self._flat:
            position = self._read_tokens(seen.astype(np.int64).tolist())
            return Game.from_position(self.rules, position)._state
        state = board.blank(self.rules)
        if not calls.load_flat(state, np.array(seen, np.float32)):
            raise FormatError(f"the observation shows no position of {self.rules}")
        return state

    def _read_tokens(self, tokens: list[list[int]]) -> dict[str, Any]:
        position: dict[str, Any] = {"foundations": [], "stock": [], "waste": []}
        position["tableau"] = tableau = [list[str]() for _ in self.rules.piles]
        for card, zone, pile, depth in sorted(tokens, key=lambda token: -token[3]):
            name = NAMES.get(card + FIRST_CARD, str(card))
            if zone == layout.TABLEAU and 0 <= pile < len(tableau):
                tableau[pile].append(name)
            elif zone == layout.MERCI_TOKEN:
                position["merci"] = depth
            elif zone in (layout.WASTE, layout.UNSEEN):
                position["waste" if zone == layout.WASTE else "stock"].append(name)
            elif zone == layout.FOUNDATION and depth == 0:
                position["foundations"].append(name)
        return position

    def _state_of(self, game: Game) -> Array:
        if not isinstance(game, Game):
            raise SolitaireError(f"expected a Game, not {brief(game)}")
        rules = game.rules
        if rules != self.rules and rules.replace(head_start=self.rules.head_start) != self.rules:
            raise RulesError(f"this encoding is for {self.rules}, and the game is {rules}")
        return game._state

    def _check_action(self, action: object) -> int:
        return whole_number("an action", action, 0, self._actions - 1)

    def _move_at(self, state: Array, action: int) -> Move:
        code = calls.move_for_action(self._numbering, state, self._check_action(action))
        if code == NO_MOVE:
            raise IllegalMoveError(f"action {action} is no legal move in this position")
        return board.to_move(board.piles_of(state), code)

    def _action_at(self, state: Array, move: Move | str) -> int:
        move = Move.parse(str(move))
        code = board.play(board.clone(state), move)
        piles = board.piles_of(state)
        if move.kind == "build" and move.target and not piles[move.target - 1]:
            leftmost = piles.index(b"") + 1
            if move.target != leftmost:
                raise IllegalMoveError(
                    f"{move} has no action: the leftmost empty pile, {leftmost}, stands for all"
                )
        actions = np.array([code], np.int32)
        calls.number_moves(self._numbering, state, actions)
        return int(actions[0])

"""What evaluation, datasets, hints and widgets ask of a player, and the built-ins' bases."""

import abc
import hashlib
import secrets
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Game, GameBatch, Move, Rules, SolitaireError
from solitaire_env.batch import fair_copy
from solitaire_env.encodings.kind import take
from solitaire_env.envs.masks import checked_masks
from solitaire_env.errors import failing_as
from solitaire_env.repeats import repeating_moves
from solitaire_env.rules import RulesLike, as_rules

Act: TypeAlias = Callable[[Any, NDArray[Any]], int]
Value: TypeAlias = Callable[[Any, NDArray[Any]], NDArray[np.float32]]


@runtime_checkable
class Policy(Protocol):
    """A player with no memory, which plays a batch of games at once. A plain function is one."""

    def __call__(self, observations: Any, masks: NDArray[Any], /) -> Any:
        """An action for each row of the observations and masks."""


class ForfeitError(SolitaireError):
    """Raised in place of an action by a player that gives the game up."""


class Player:
    """Chooses moves. A subclass gives `start_at`, and plays one game at a time.

    Evaluation, datasets, hints and the widgets use a player through these methods alone.
    """

    #: What reports call it, such as `ppo-v0`.
    name: str
    #: Whether it knows the order of the stock, and so is no fair player.
    sees_stock = False
    #: The kind of observation it reads.
    observation = "flat"
    #: For a player that is asked by text, the version of its prompts.
    prompt_version: int | None = None
    # Whether it mostly waits for a server, so that its workers are threads.
    waits_for_server = False

    def hint(self, game: Game) -> Move:
        """The move it would play next, avoiding positions that the game has been in.

        Raises SolitaireError if every move would lead back to one.
        """
        self.check(game.rules)
        if game.outcome:
            raise SolitaireError(f"the game is over: it was {game.outcome}")
        encoding = Encoding(game.rules, self.observation)
        if not (mask := env_mask(encoding, game)).any():
            raise SolitaireError("no hint is left: every move leads to a position already seen")
        with failing_as(SolitaireError, "the agent failed"):  # the game must not be lost to it
            action = self.action_at(game, encoding.observe(game), mask.copy())
        move = encoding.action_to_move(game, action)
        if not mask[action]:
            raise SolitaireError(f"the agent chose {move}, which would repeat a position")
        return move

    def check(self, rules: Rules) -> None:
        """Raise RulesError if it cannot play this game."""

    def check_deals(self, deals: Iterable[int]) -> None:
        """Raise SolitaireError if it cannot play one of these."""

    def checksum(self) -> str | None:
        """Of its weights, if we can see them. Results resume only with the same."""
        return None

    def start_at(self, game: Game, rng: np.random.Generator) -> Act:
        """Play on from here. Only a player that `sees_stock` may look at the game's stock."""
        raise NotImplementedError

    def finish(self, act: Any, end: str) -> dict[str, Any]:
        """The keys that the record gains, once the game of `start_at` has ended."""
        return {}

    def action_at(self, game: Game, observation: Any, mask: NDArray[Any]) -> int:
        return self.start_at(game, np.random.default_rng(0))(observation, mask)


class Turn(NamedTuple):
    """The games that await an action. A player may keep or change all of it."""

    rules: Rules
    observations: Any
    masks: NDArray[Any]
    #: Gives the games with their unseen cards reshuffled.
    games: Callable[[], GameBatch]
    ids: NDArray[np.int64]


class BatchPlayer(Player):
    """Plays many games at once. A subclass gives `actions_for`."""

    # Whether it could tell a deal's number from its row, were the rows in the deals' order.
    needs_shuffled_rows = False

    def actions_for(self, turn: Turn) -> Any:
        """An action for each row."""
        raise NotImplementedError

    def action_at(self, game: Game, observation: Any, mask: NDArray[Any]) -> int:
        def games() -> GameBatch:
            return fair_copy(GameBatch.from_games([game]), 0)

        turn = Turn(game.rules, take(observation, None), mask[None], games, new_ids(1))
        [action] = self.actions_for(turn)
        return action


class BuiltIn(Player, abc.ABC):
    """An agent that `load_agent` returns. Each one pickles.

    One with a value function (`mlp`, `ppo`, `graph`, `search`) also has `value(rules)`, which gives
    a callable `(observations, masks) -> values` over a batch. docs/baselines.md has their units.
    """

    @abc.abstractmethod
    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""

    def start_at(self, game: Game, rng: np.random.Generator) -> Act:
        return self.start(game.rules, rng)

    def checksum(self) -> str:
        """A shipped agent's name stands for its weights, which never change."""
        return checksum([name_of(self)])

    def __repr__(self) -> str:
        return f"<agent {self.name}{' (sees the stock)' if self.sees_stock else ''}>"


class BuiltInPolicy(BuiltIn, BatchPlayer):
    """A built-in with no memory and no randomness, so it can play a batch of games at once."""

    @abc.abstractmethod
    def logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        """A score for each action of each row, minus infinity where it is masked."""

    def choose(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.int64]:
        """The best action of each row."""
        return self.logits(rules, observations, masks).argmax(axis=1)

    def actions_for(self, turn: Turn) -> Any:
        return self.policy(turn.rules)(turn.observations, turn.masks)

    def policy(self, rules: RulesLike) -> Policy:
        """A callable `(observations, masks) -> actions` over a batch."""
        checked = as_rules(rules)
        self.check(checked)
        return lambda seen, masks: self.choose(checked, seen, checked_masks(masks))

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        policy = self.policy(rules)
        return lambda observation, mask: int(policy(take(observation, None), mask[None])[0])

    def probabilities(self, game: Game) -> dict[Move, float]:
        """How likely it finds each move that repeats no position, likeliest first."""
        return move_probabilities(self, game, lambda *batch: self.logits(game.rules, *batch))


def move_probabilities(
    player: Player, game: Game, logits_of: Callable[[Any, NDArray[Any]], NDArray[Any]]
) -> dict[Move, float]:
    """The softmax of a player's logits over the moves that repeat no position, likeliest first."""
    encoding = Encoding(game.rules, player.observation)
    if game.outcome or not (mask := env_mask(encoding, game)).any():
        return {}
    player.check(game.rules)
    actions = np.flatnonzero(mask)
    logits = logits_of(take(encoding.observe(game), None), mask[None])[0, actions].astype(float)
    weights = np.exp(logits - logits.max())
    return {
        encoding.action_to_move(game, actions[rank]): float(weights[rank] / weights.sum())
        for rank in np.argsort(-logits, kind="stable")
    }


def env_mask(encoding: Encoding, game: Game) -> NDArray[np.int8]:
    """The mask that an env would give after the game's moves. It may be all zeros."""
    repeating, mask = repeating_moves(game), encoding.mask(game)
    for action in np.flatnonzero(mask).tolist():
        mask[action] = encoding.action_to_move(game, action) not in repeating
    return mask


def new_ids(count: int) -> NDArray[np.int64]:
    """Ids for new games. Being random, they tell nothing of the deals, and none comes again."""
    return np.array([secrets.randbits(63) for _ in range(count)], np.int64)


def name_of(given: object) -> str:
    names = (getattr(given, attribute, None) for attribute in ("name", "__name__"))
    return next((name for name in names if isinstance(name, str) and name), type(given).__name__)


def checksum(parts: Iterable[Any]) -> str:
    """Twelve hexadecimal digits for some arrays or strings."""
    digest = hashlib.blake2b(digest_size=6)
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else np.asarray(part).tobytes())
    return digest.hexdigest()

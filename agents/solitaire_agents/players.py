"""The kinds of player: policies, agents, planners, text players and the built-ins' bases."""

import abc
import inspect
import secrets
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import Encoding, Game, GameBatch, IllegalMoveError, Move, Rules, SolitaireError
from solitaire_env.batch import fair_copy
from solitaire_env.encodings.kind import take
from solitaire_env.envs.masks import checked_masks
from solitaire_env.repeats import repeating_moves
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, whole_number
from solitaire_env.text import MAX_REPLY_LENGTH, PROMPT_VERSION, read_reply, write_prompt

Act: TypeAlias = Callable[[Any, NDArray[Any]], int]
Value: TypeAlias = Callable[[Any, NDArray[Any]], NDArray[np.float32]]


@runtime_checkable
class Policy(Protocol):
    """A player with no memory, which plays a batch of games at once. A plain function is one."""

    def __call__(self, observations: Any, masks: NDArray[Any], /) -> Any:
        """An action for each row of the observations and masks."""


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


def is_planner(player: Any) -> bool:
    """An agent or a policy may have a helper named `plan`, so there its parameters decide."""
    plan = getattr(player, "plan", None)
    if not callable(plan):
        return False
    if callable(player) or callable(getattr(player, "start", None)):
        return list(inspect.signature(plan).parameters)[:2] == ["games", "ids"]
    return True


def new_game_ids(count: int) -> NDArray[np.int64]:
    """Ids for a planner. Being random, they tell nothing of the deals, and none comes again."""
    return np.array([secrets.randbits(63) for _ in range(count)], np.int64)


class TextPlayer:
    """Plays by `ask(prompt) -> reply`, with the prompts of `TextWrapper`.

    After a reply that names no open move, it asks again and gives the reason, up to `retries` times
    in a row, and then forfeits the game. With `workers`, several threads call `ask` at once.
    """

    #: The version of the prompt and of how replies are read. Scores depend on it.
    prompt_version = PROMPT_VERSION

    def __init__(self, ask: Callable[[str], str], retries: int = 2) -> None:
        if not callable(ask):
            raise SolitaireError(f"ask must be a function of a prompt, not {brief(ask)}")
        self._ask, self._retries = ask, whole_number("retries", retries, 0)

    def _choose(self, game: Game, mask: NDArray[Any]) -> tuple[int | None, list[str]]:
        """The action for one move, or None for a forfeit, and the replies that it took."""
        replies, refusal = list[str](), ""
        while len(replies) <= self._retries:
            reply = self._ask(write_prompt(game, mask, refusal))
            replies.append(reply[:MAX_REPLY_LENGTH] if isinstance(reply, str) else brief(reply))
            try:
                return read_reply(game, mask, reply), replies
            except IllegalMoveError as error:
                refusal = str(error)
        return None, replies


class BuiltIn(abc.ABC):
    """An agent that `load_agent` returns. Each one pickles.

    One with a value function (`mlp`, `ppo`, `graph`, `search`) also has `value(rules)`, which gives
    a callable `(observations, masks) -> values` over a batch. docs/baselines.md has their units.
    """

    #: What reports call it, such as `ppo-v0`.
    name: str
    #: Whether it knows the order of the stock, and so is no fair player.
    sees_stock = False
    #: The kind of observation it reads.
    observation = "flat"

    @abc.abstractmethod
    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""

    def hint(self, game: Game) -> Move:
        """The move it would play next, avoiding positions that the game has been in."""
        encoding = Encoding(game.rules, self.observation)
        act = self._start_at(game, np.random.default_rng(0))
        return encoding.action_to_move(game, act(encoding.observe(game), open_mask(encoding, game)))

    def _check(self, rules: Rules) -> None:  # noqa: B027
        """Raise RulesError if it cannot play this game."""

    def _start_at(self, game: Game, rng: np.random.Generator) -> Act:
        """`start` for callers that hold the game. Only an agent that `sees_stock` may look."""
        return self.start(game.rules, rng)

    def __repr__(self) -> str:
        return f"<agent {self.name}{' (sees the stock)' if self.sees_stock else ''}>"


class BuiltInPolicy(BuiltIn):
    """A built-in with no memory and no randomness, which can so play a batch of games at once."""

    @abc.abstractmethod
    def _logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        """A score for each action of each row, minus infinity where it is masked."""

    def _choose(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.int64]:
        return self._logits(rules, observations, masks).argmax(axis=1)

    def policy(self, rules: RulesLike) -> Policy:
        """A callable `(observations, masks) -> actions` over a batch."""
        checked = as_rules(rules)
        self._check(checked)
        return lambda seen, masks: self._choose(checked, seen, checked_masks(masks))

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        policy = self.policy(rules)
        return lambda observation, mask: int(policy(take(observation, None), mask[None])[0])

    def probabilities(self, game: Game) -> dict[Move, float]:
        """How likely it finds each move that repeats no position, likeliest first."""
        if game.outcome:
            return {}
        self._check(game.rules)
        encoding = Encoding(game.rules, self.observation)
        mask = open_mask(encoding, game)
        logits = self._logits(game.rules, take(encoding.observe(game), None), mask[None])[0]
        weights = np.exp(logits.astype(float) - logits.max())
        ranked = [a for a in np.argsort(-logits, kind="stable").tolist() if mask[a]]
        return {encoding.action_to_move(game, a): float(weights[a] / weights.sum()) for a in ranked}


def open_mask(encoding: Encoding, game: Game) -> NDArray[np.int8]:
    """The mask that an env would give after the game's moves; the bare one if that is empty."""
    if game.outcome:
        raise SolitaireError(f"the game is over: it was {game.outcome}")
    repeating, bare = repeating_moves(game), encoding.mask(game)
    mask = bare.copy()
    for action in np.flatnonzero(bare).tolist():
        mask[action] = encoding.action_to_move(game, action) not in repeating
    return mask if mask.any() else bare


def hint_from(player: Any, game: Game) -> Move:
    """The move that a player of any kind would play next."""
    if isinstance(player, BuiltIn):
        return player.hint(game)
    encoding = Encoding(game.rules, getattr(player, "observation", "flat"))
    observation, mask = encoding.observe(game), open_mask(encoding, game)
    try:
        if is_planner(player):
            games = GameBatch.from_games([game])
            if games.end[0]:  # walled in, which does not stop a person
                games = GameBatch.from_games([game], repeats="allow")
            [action] = player.plan(fair_copy(games, 0), new_game_ids(1))
        elif isinstance(player, TextPlayer):
            action = player._choose(game, mask)[0]
        elif isinstance(player, Agent):
            action = player.start(game.rules, np.random.default_rng(0))(observation, mask)
        else:
            [action] = player(take(observation, None), mask[None])
    except Exception as error:  # whatever someone's code does, the game must not be lost to it
        raise SolitaireError(f"the agent failed: {type(error).__name__}: {error}") from error
    if action is None:
        raise SolitaireError("the agent named no open move")
    return encoding.action_to_move(game, action)

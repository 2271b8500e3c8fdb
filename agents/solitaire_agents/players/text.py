"""A language model as a player."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Game, IllegalMoveError, SolitaireError
from solitaire_env.errors import NoAnswerError
from solitaire_env.support.checks import brief, whole_number
from solitaire_env.text import MAX_REPLY_LENGTH, PROMPT_VERSION, read_reply, write_prompt

from .base import Act, ForfeitError, Player, checksum, name_of

_NOT_AWAITED = (
    "ask must not be async: call your client's blocking method, and give workers=N to play N "
    "games at once"
)


class TextPlayer(Player):
    """Plays by `ask(prompt) -> reply`, with the prompts of `TextWrapper`.

    A reply is a string, or None if the model gave none. After one that names no open move, it asks
    again and gives the reason, up to `retries` times in a row, and then forfeits the game. With
    `workers`, several threads call `ask` at once.

    `name` is the model's, and by default that of `ask`. Results resume by it, so give one whenever
    the same function can ask several models.
    """

    #: The version of the prompt and of how replies are read. Scores depend on it.
    prompt_version = PROMPT_VERSION
    waits_for_server = True

    def __init__(
        self, ask: Callable[[str], str | None], retries: int = 2, *, name: str | None = None
    ) -> None:
        if not callable(ask):
            raise SolitaireError(f"ask must be a function of a prompt, not {brief(ask)}")
        if inspect.iscoroutinefunction(ask):
            raise SolitaireError(_NOT_AWAITED)
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise SolitaireError(f"name must be the model's name, as text, not {brief(name)}")
        self._ask, self._retries = ask, whole_number("retries", retries, 0)
        self.name = name.strip() if name else _name_after(ask)
        # Its results keep these, since a command or a comparison may call it something else.
        model = self.name if name else _model_of(ask)
        self.settings = {"retries": self._retries} | ({"model": model} if model else {})

    def start_at(self, game: Game, rng: np.random.Generator) -> Act:
        return _Conversation(self._reply_to, self._retries, game.copy())

    def finish(self, act: "_Conversation", end: str) -> dict[str, Any]:
        return {"replies": act.replies, "unanswered_replies": act.unanswered}

    def _reply_to(self, prompt: str) -> str | None:
        # After Ctrl-C a worker thread lives on, and each reply may cost money.
        stopped = getattr(threading.current_thread(), "stopped", None)
        if isinstance(stopped, threading.Event) and stopped.is_set():
            raise CancelledError
        reply: object = self._ask(prompt)
        if inspect.iscoroutine(reply):
            reply.close()
            raise SolitaireError(_NOT_AWAITED)
        if reply is not None and not isinstance(reply, str):
            raise SolitaireError(
                f"ask must return the reply's text or None, not a {type(reply).__name__}: "
                f"{brief(reply)}"
            )
        return reply


def _name_after(ask: Any) -> str:
    """Lambdas and partials have no name, so a checksum of the words in them tells them apart."""
    if isinstance(ask, functools.partial):
        name, parts = _name_after(ask.func), [*ask.args, *ask.keywords.values()]
    elif (name := name_of(ask)) == "<lambda>":
        name, code = "lambda", ask.__code__
        parts = [*code.co_names, *code.co_consts, *(ask.__defaults__ or ())]
        parts += _variables_of(ask).values()
    else:
        return name
    words = (repr(part) if isinstance(part, str | float) else name_of(part) for part in parts)
    return f"{name}-{checksum(words)[:6]}"


def _model_of(ask: Any) -> str:
    """The text in its variables and its object's attributes whose names have "model" in them."""
    found = _variables_of(ask) | getattr(getattr(ask, "__self__", ask), "__dict__", {})
    return " ".join(v for k, v in found.items() if "model" in k.lower() and isinstance(v, str))


def _variables_of(ask: Any) -> dict[str, Any]:
    with contextlib.suppress(TypeError, ValueError):  # no function, or a variable has no value yet
        used = inspect.getclosurevars(ask)
        return dict(sorted({**used.globals, **used.nonlocals}.items()))
    return {}


class _Conversation:
    """The prompts and replies of one game."""

    def __init__(self, ask: Callable[[str], str | None], retries: int, game: Game) -> None:
        self._ask, self._retries, self._game = ask, retries, game
        self._encoding = Encoding(game.rules)
        self.replies: list[str] = []
        self.unanswered = 0

    def __call__(self, observation: Any, mask: NDArray[Any]) -> int:
        refusal = ""
        for _ in range(1 + self._retries):
            reply = self._ask(write_prompt(self._game, mask, refusal)) or ""
            self.replies.append(reply[:MAX_REPLY_LENGTH])
            try:
                action = read_reply(self._game, mask, reply)
            except IllegalMoveError as error:
                refusal = str(error)
                self.unanswered += isinstance(error, NoAnswerError)
            else:
                self._game.play(self._encoding.action_to_move(self._game, action))
                return action
        raise ForfeitError(f"the agent named no open move: {refusal}")

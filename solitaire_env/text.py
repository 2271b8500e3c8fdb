"""The prompt that a language model plays from, and the reader of its replies.

Both take a game and the env's mask for its position, so they know which moves would repeat one.
"""

import collections
import dataclasses
import string
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cards import RANKS, SUITS
from .encodings.numbering import ActionNumbering
from .errors import IllegalMoveError, NoAnswerError, SolitaireError
from .formats.replies import chosen_move
from .game import Game, state_of
from .moves import Move
from .render.text import draw_text
from .rules import Rules

#: Scores depend on the prompt's words and on how replies are read. Raise it if either changes.
PROMPT_VERSION = 3
PROMPT_CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " \n"
#: Room for the rules, the table, and a token for each action of the largest variant.
MAX_PROMPT_LENGTH = 25_000
MAX_REPLY_LENGTH = 10_000_000


def write_prompt(game: Game, mask: NDArray[Any], refusal: str = "") -> str:
    """All that a player needs to choose a move. `refusal` is why its last reply was invalid."""
    parts = [game.rules.describe(), _table(game)]
    if refusal:
        advice = "" if _is_over(mask) else r" End this one with an open move in \boxed{}."
        parts.append(f"Your last reply was invalid: {refusal}.{advice}")
    if _is_over(mask):
        parts.append(f"The game is over: you {'won' if game.outcome == 'won' else 'lost'}.")
    else:
        parts += [
            _notation(game.rules),
            _open_moves(game, mask),
            "Choose one open move. You may reason first, but end your reply with that move alone, "
            r"written as above, inside \boxed{}. Write nothing after it.",
        ]
    return "\n\n".join(parts)


def read_reply(game: Game, mask: NDArray[Any], reply: object) -> int:
    """The action for the move that a reply chose. None is one that was empty or cut off.

    Raises NoAnswerError if it chose none, and IllegalMoveError if its move is not open. The message
    of either is the next `refusal`. Anything but a string or None is the caller's mistake.
    """
    if not isinstance(reply, str | None):
        raise SolitaireError(
            f"a reply must be a string or None, not {type(reply).__name__}: pass the model's text"
        )
    if _is_over(mask):
        raise IllegalMoveError("no move is open")
    if not reply:
        raise NoAnswerError(r"it was empty or cut off, so reason briefly, and answer in \boxed{}")
    if len(reply) > MAX_REPLY_LENGTH:
        raise NoAnswerError(f"it was longer than {MAX_REPLY_LENGTH:,} characters")
    named = chosen_move(reply)
    game.copy().play(named)  # so that a refusal speaks of the pile that the reply named
    action = ActionNumbering(game.rules).action_at(state_of(game), _to_first_empty(game, named))
    if not mask[action]:
        raise IllegalMoveError(f"cannot play {named}: it would repeat a position")
    return action


def _is_over(mask: NDArray[Any]) -> bool:
    """An env's mask is all ones once the episode has ended, and never before."""
    return bool(mask.all())


def _table(game: Game) -> str:
    position = game.position()
    lines = [
        f"A card is a rank ({RANKS}, where T is ten) and a suit ({SUITS}). Piles are listed from "
        "bottom to top, so the last card is the top one, and - is an empty pile. Each foundation "
        "shows its top card.",
        draw_text(game.rules, position),
    ]
    if copies := collections.Counter(position["stock"]):
        cards = (rank + suit for suit in SUITS for rank in RANKS)
        unseen = " ".join(f"{card}:{copies[card]}" for card in cards if copies[card])
        lines.append(f"Unseen cards in the stock (card:copies): {unseen}")
    return "\n".join(lines)


def _notation(rules: Rules) -> str:
    """With letters for numbers, since a model may copy an example that is not open."""
    text = "tA-tB moves the top card of pile A to pile B, and tA-f moves it to a foundation."
    if rules.runs:
        text += " tA-tBxN moves a run of N cards."
    if rules.stock_size:
        text += " w in place of tA is the waste. Drawing turns a card of the stock."
    return text


def _open_moves(game: Game, mask: NDArray[Any]) -> str:
    numbering, state = ActionNumbering(game.rules), state_of(game)
    actions = np.flatnonzero(mask)
    is_merci = actions >= numbering.blocks["merci"][0]
    tokens = [str(numbering.move_at(state, action)) for action in actions[~is_merci]]
    if not tokens:
        tokens = [f"only mercis, such as {numbering.move_at(state, actions[0])}"]
    lines = [f"Open moves: {', '.join(tokens)}"]
    if is_merci.any():
        which = {
            "any": "any tableau card CARD and any pile B that it is not on top of",
            "own": "any buried tableau card CARD and its own pile B",
        }[game.rules.merci_target]
        lines.append(f"Also open: merci:CARD-tB, for {which}.")
    if game.position()["tableau"].count([]) > 1:
        lines.append("The first empty pile stands for all the empty piles.")
    if numbering.mask(state).sum() > len(actions):
        lines.append("Moves that would repeat a position are not open, and are left out.")
    return "\n".join(lines)


def _to_first_empty(game: Game, move: Move) -> Move:
    """A legal move as the actions have it: the first empty pile stands for them all."""
    piles = game.position()["tableau"]
    if move.kind == "build" and move.target and not piles[move.target - 1]:
        return dataclasses.replace(move, target=piles.index([]) + 1)
    return move

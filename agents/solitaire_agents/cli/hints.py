"""A hint from any kind of player."""

from typing import Any

import numpy as np

from solitaire_env import Encoding, Game, Move, SolitaireError
from solitaire_env.encodings.kind import take

from ..players import Agent, BuiltIn, open_mask


def hint_from(player: Any, game: Game) -> Move:
    """The move that a built-in, an agent or a policy would play next."""
    if isinstance(player, BuiltIn):
        return player.hint(game)
    encoding = Encoding(game.rules, getattr(player, "observation", "flat"))
    observation, mask = encoding.observe(game), open_mask(encoding, game)
    try:
        if isinstance(player, Agent):
            action = player.start(game.rules, np.random.default_rng(0))(observation, mask)
        else:
            [action] = player(take(observation, None), mask[None])
    except Exception as error:  # whatever someone's code does, the game must not be lost to it
        raise SolitaireError(f"the agent failed: {type(error).__name__}: {error}") from error
    return encoding.action_to_move(game, action)

"""A hint from any kind of player."""

from typing import Any

import numpy as np

from solitaire_env import Encoding, Game, GameBatch, Move, SolitaireError
from solitaire_env.encodings.kind import take
from solitaire_env.fairness import fair_copy

from ..players import Agent, BuiltIn, is_planner, new_game_ids, open_mask


def hint_from(player: Any, game: Game) -> Move:
    """The move that a built-in, a planner, an agent or a policy would play next."""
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
        elif isinstance(player, Agent):
            action = player.start(game.rules, np.random.default_rng(0))(observation, mask)
        else:
            [action] = player(take(observation, None), mask[None])
    except Exception as error:  # whatever someone's code does, the game must not be lost to it
        raise SolitaireError(f"the agent failed: {type(error).__name__}: {error}") from error
    return encoding.action_to_move(game, action)

"""The games that a planner is given: what a player has seen, and nothing else."""

import hashlib

import numpy as np

from .batch import GameBatch
from .engine import planning

__all__ = ["fair_copy", "seed_from"]


def seed_from(seed: int, seen: bytes) -> int:
    """A 128-bit seed that depends only on an evaluation's seed and on what the player sees."""
    return int.from_bytes(hashlib.blake2b(b"%x:" % seed + seen, digest_size=16).digest())


def fair_copy(games: GameBatch, seed: int) -> GameBatch:
    """A copy of games in play, each with its unseen cards shuffled from `seed` and its position.

    The rows are rebuilt from their observations, so that no deal number, and no trace of the true
    stock, is left anywhere in their memory. Only the visited positions are carried over.
    """
    observations = games.observe()
    copy = GameBatch.from_observations(games.rules, observations, 0, repeats=games._rows.repeats)
    copy._rows.visited = games._rows.visited.take(np.arange(len(games), dtype=np.int64))
    if games.rules.stock_size:
        any_card_on_top = np.zeros(1, np.int64)
        for row, observation in enumerate(observations):
            stream = seed_from(seed, observation.tobytes()) % 2**63
            planning.reshuffle(copy._rows.episodes[row : row + 1], stream, any_card_on_top)
    return copy

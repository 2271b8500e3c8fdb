"""Finds a shorter way to the position in which a line ends, for a person to follow."""

import numpy as np

from ..batch import GameBatch
from ..engine.observation import TABLEAU
from ..engine.state import Array
from ..game import Game
from ..moves import Move

_WIDTH = 32
_DETOUR = 1.2  # the moves that it is expected to take, to put one card back where the line has it


def positions_along(game: Game, moves: list[Move]) -> list[Game]:
    """The game, and a copy after each move."""
    positions = [game]
    for move in moves:
        positions.append(positions[-1].copy())
        positions[-1].play(move)
    return positions


def shorter_line(game: Game, moves: list[Move]) -> list[Move]:
    """Moves that end where these do, pile order aside. Neither line has a draw or a merci.

    A move changes what one card lies on. So a beam search can estimate how far a position is from
    each of the line's, by the number of cards that lie on something else.
    """
    path = GameBatch.from_games(positions_along(game, moves), repeats="allow")
    on_path = np.zeros((3 * 53 * 57, len(path)), np.uint8)
    on_path[_supports(path), np.arange(len(path))[:, None]] = 1
    beam, lines, seen, goal = path[:1], [list[Move]()], path.keys()[:1], path.keys()[-1]
    for _ in moves:
        if (arrived := beam.keys() == goal).any():
            return lines[arrived.argmax()]
        parents, actions, children = beam.successors()
        keys, rows = np.unique(children.keys(), return_index=True)
        if not len(rows := rows[~np.isin(keys, seen) & (actions[rows] != 0)]):  # action 0 draws
            break
        matches = on_path[_supports(children[rows])].sum(axis=1, dtype=np.uint8)
        progress = (_DETOUR * matches + np.arange(len(path))).max(axis=1)
        rows = rows[np.argsort(-progress, kind="stable")[:_WIDTH]]
        made = zip(parents[rows], beam[parents[rows]].moves(actions[rows]), strict=True)
        beam, lines = children[rows], [[*lines[parent], move] for parent, move in made if move]
        seen = np.append(seen, beam.keys())
    return moves


def _supports(games: GameBatch) -> Array:
    """A number for each card and the card or zone that it lies on. Copies count up from there."""
    card, zone, pile, _ = games.observe("cards").transpose(2, 0, 1)
    stacked = (zone == TABLEAU) & (np.roll(zone, -1, 1) == TABLEAU) & (np.roll(pile, -1, 1) == pile)
    numbers = 3 * np.sort(53 * np.where(stacked, np.roll(card, -1, 1), 52 + zone) + card)
    return numbers + (numbers == np.roll(numbers, 1, 1)) + (numbers == np.roll(numbers, 2, 1))

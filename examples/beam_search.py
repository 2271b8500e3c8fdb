"""A beam search with graph-v0 for games with no stock. It needs neither torch nor the solver.

solitaire evaluate fortress-of-mercy --agent examples/beam_search.py:BeamSearch --deals 10000:10200
"""

from collections import Counter

import numpy as np

from solitaire_agents import load_agent
from solitaire_env import End, GameBatch

WIDTHS = 1, 4, 16, 64, 192  # each is tried on the games that the narrower ones lost
DEPTH = 300
DECAY = 0.6  # of a line's log probability at each move, so that an early risk is soon forgiven
VALUE_WEIGHT = 30  # in log probability, of the share of the cards that the network expects home
FLOOR = 1e-6  # added to each probability: the one merci that wins may have been given none
SURE = 0.9  # where a line's share is above this, the game's beam narrows to one


def firsts(owners: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Marks the first `counts[owner]` entries of each owner. `owners` is sorted."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners) < counts[owners]


class BeamSearch:
    """Searches each game once, at its first move, and then follows the line that it found."""

    def __init__(self) -> None:
        self.lines: dict[int, list[int]] = {}
        self.positions, self.wins = Counter(), Counter()  # at each width

    def plan(self, games: GameBatch, ids: np.ndarray) -> list[int]:
        if games.unseen.any():
            raise ValueError("a line cannot be planned past a draw: play a game with no stock")
        for width in WIDTHS:
            if rows := [row for row, game in enumerate(ids) if game not in self.lines]:
                found = self.search(games[rows], width)
                self.lines |= {ids[rows[row]]: line for row, line in found.items()}
        # A game with no winning line is played out with the first open action.
        lines = [self.lines.setdefault(game, []) for game in ids]
        pairs = zip(lines, games.masks().argmax(axis=1), strict=True)
        return [line.pop(0) if line else first for line, first in pairs]

    def search(self, beam: GameBatch, width: int) -> dict[int, list[int]]:
        """The actions that win, for each row that it can. All the games' beams are one batch."""
        network = load_agent("graph-v0").policy_and_value(beam.rules)
        count, owners = len(beam), np.arange(len(beam))  # the game that each line belongs to
        (scores, shares), lines = np.zeros((2, len(beam))), np.zeros((len(beam), 0), int)
        seen, found = set(), {}
        while len(beam) and lines.shape[1] < DEPTH:
            # The network is not asked about a forced move, and the line keeps its last value.
            probabilities = beam.masks().astype(np.float32)
            asked = beam[choices := probabilities.sum(axis=1) > 1]
            probabilities[choices], values = network(asked.observe("graph"), asked.masks())
            shares[choices] = values + asked.cards_home / beam.rules.cards
            self.positions[width] += len(asked)
            limits = np.where(np.bincount(owners, shares > SURE, count), 1, width)

            # Play the best moves of each game's lines, with some to spare for those that lose.
            parents, actions = np.nonzero(beam.masks())
            scores = DECAY * scores[parents] + np.log(probabilities[parents, actions] + FLOOR)
            best = np.lexsort((-scores - VALUE_WEIGHT * shares[parents], owners[parents]))
            best = best[firsts(owners[parents[best]], 8 * limits)]
            parents, actions, scores = parents[best], actions[best], scores[best]
            beam, owners = beam[parents], owners[parents]
            beam.step(actions)
            lines = np.column_stack([lines[parents], actions])
            found |= {owners[row]: [*lines[row]] for row in np.flatnonzero(beam.end == End.WON)}

            # Keep the best line to each position that its game has not yet reached.
            places = [*zip(owners.tolist(), beam.keys().tolist(), strict=True)]
            open_rows = np.flatnonzero((beam.end == End.PLAYING) & ~np.isin(owners, [*found]))
            new = {places[row]: row for row in open_rows[::-1] if places[row] not in seen}
            kept = np.array(sorted(new.values()), int)
            kept = kept[firsts(owners[kept], limits)]
            seen.update(places[row] for row in kept)
            beam, owners, lines = beam[kept], owners[kept], lines[kept]
            scores, shares = scores[kept], shares[parents[kept]]
        self.wins[width] += len(found)
        return found

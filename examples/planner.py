"""A planner for both games, and a paired test against the policy that it is built on.

    python examples/planner.py marie-rose --deals 10000:10200

docs/planning.md walks through it.
"""

import argparse

import numpy as np

from solitaire_agents import compare, load_agent
from solitaire_env import End, GameBatch

DRAW = 0  # the action
BEAM, TURN_STEPS = 48, 40  # with a stock: positions kept at each depth, and the greatest depth
PATIENCE = 3  # moves past the best position found, after which the policy may end the search
COPIES, GAME_STEPS = 64, 300  # without one: games played out, and the most moves in each


class Planner:
    """Plans each game at its start and after each draw, and follows the line in between."""

    def __init__(self) -> None:
        self.lines: dict[int, list[int]] = {}

    def plan(self, games: GameBatch, ids: np.ndarray) -> np.ndarray:
        self.policy = load_agent("ppo").policy(games.rules)
        self.value = load_agent("search").value(games.rules)
        actions = self.policy(games.observe(), games.masks())  # for games that have no line
        for row, game in enumerate(ids):
            if game not in self.lines:
                root = games[row]
                self.lines[game] = self.best_turn(root) if root.unseen.any() else self.win(root)
            if self.lines[game]:
                actions[row] = self.lines[game].pop(0)
            if actions[row] == DRAW:
                del self.lines[game]
        return actions

    def best_turn(self, beam: GameBatch) -> list[int]:
        """A beam search for the highest-valued position in which to draw."""
        [best], met = self.value(beam.observe(), beam.masks()), beam.keys()
        best_line, lines = [], [[]]
        for depth in range(TURN_STEPS):
            [advice] = self.policy(beam[:1].observe(), beam[:1].masks())
            parents, actions, children = beam.successors()
            # The card that a draw turns is only a guess, so the search never goes past one.
            moves = actions != DRAW
            if not moves.any() or (advice == DRAW and depth > len(best_line) + PATIENCE):
                break
            parents, actions, children = parents[moves], actions[moves], children[moves]
            values = self.value(children.observe(), children.masks())
            # The policy's move leads the beam, and positions met before come last.
            keys = children.keys()
            ranks = values + 3 * ((parents == 0) & (actions == advice)) - np.isin(keys, met)
            order = np.argsort(-ranks, kind="stable")
            kept = order[np.sort(np.unique(keys[order], return_index=True)[1])[:BEAM]]
            beam, values, met = children[kept], values[kept], np.append(met, keys[kept])
            lines = [[*lines[parents[child]], actions[child]] for child in kept]
            if values.max() > best:
                best, best_line = values.max(), lines[values.argmax()]
        return [*best_line, DRAW]

    def win(self, root: GameBatch) -> list[int]:
        """With every card in view, the policy plays many copies. Gives the first to win, if any."""
        games, lines = root[[0] * COPIES], np.zeros((COPIES, 0), int)
        # Each copy but the first has some of its moves hidden, so that they go different ways.
        hiding, rng = 0.6 * np.linspace(0, 1, COPIES) ** 2, np.random.default_rng(0)
        while len(games) and lines.shape[1] < GAME_STEPS:
            masks = games.masks()
            offered = masks * (rng.random(masks.shape) >= hiding[:, None])
            offered = np.where(offered.any(axis=1, keepdims=True), offered, masks)
            lines = np.column_stack([lines, self.policy(games.observe(), offered)])
            games.step(lines[:, -1])
            if (won := games.end == End.WON).any():
                return lines[won][0].tolist()
            playing = games.end == End.PLAYING
            games, lines, hiding = games[playing], lines[playing], hiding[playing]
        return []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare a planner with its own policy.")
    parser.add_argument("game", choices=["fortress-of-mercy", "marie-rose"])
    parser.add_argument("--deals", default="10000:10200")
    args = parser.parse_args()
    print(compare(args.game, {"ppo": "ppo", "planner": Planner()}, args.deals))

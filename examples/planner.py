"""A fair planner on GameBatch, and a paired test against the policy that it is built on.

    python examples/planner.py marie-rose --deals 10000:10200

docs/planning.md walks through it.
"""

import argparse

import numpy as np

from solitaire_agents import compare, load_agent
from solitaire_env import End, GameBatch, Rules

DRAW = 0  # the action
BEAM, TURN_STEPS = 48, 40  # with a stock: positions kept at each depth, and the greatest depth
PATIENCE = 3  # moves past the best position found, after which the policy may end the search
COPIES, GAME_STEPS = 64, 300  # without one: games played out, and the most moves in each


class PlannedGame:
    """Chooses the actions of one game. It plans at the start, and after each draw."""

    def __init__(self, rules: Rules, rng: np.random.Generator) -> None:
        self.rules, self.rng = rules, rng
        self.policy, self.value = load_agent("ppo").policy(rules), load_agent("search").value(rules)
        self.line, self.plan_is_due = [], True

    def __call__(self, observation: np.ndarray, mask: np.ndarray) -> int:
        if self.plan_is_due:
            # Made from the observation, the batch knows nothing of the stock's order.
            root = GameBatch.from_observations(self.rules, observation, self.rng)
            self.line = self.best_turn(root) if root.unseen.any() else self.win(root)
        action = self.line.pop(0) if self.line else self.policy(observation[None], mask[None])[0]
        self.plan_is_due = action == DRAW
        return int(action)

    def best_turn(self, beam: GameBatch) -> list[int]:
        """A beam search for the highest-valued position in which to draw."""
        met = self.value(beam.observe(), beam.masks())  # the values of all positions kept so far
        best, best_line, lines = met[0], [], [[]]
        for depth in range(TURN_STEPS):
            [advice] = self.policy(beam[:1].observe(), beam[:1].masks())
            parents, actions, children = beam.successors()
            # The card that a draw turns is only a guess, so the search never goes past one.
            moves = actions != DRAW
            if not moves.any() or (advice == DRAW and depth > len(best_line) + PATIENCE):
                break
            parents, actions, children = parents[moves], actions[moves], children[moves]
            values = self.value(children.observe(), children.masks())
            # The policy's move leads the beam, and positions met before come last. Equal values
            # are as a rule the same position.
            ranks = values + 3 * ((parents == 0) & (actions == advice)) - np.isin(values, met)
            kept = np.unique(-ranks, return_index=True)[1][:BEAM]
            beam, values, met = children[kept], values[kept], np.append(met, values[kept])
            lines = [[*lines[parents[child]], actions[child]] for child in kept]
            if values.max() > best:
                best, best_line = values.max(), lines[values.argmax()]
        return [*best_line, DRAW]

    def win(self, root: GameBatch) -> list[int]:
        """With every card in view, the policy plays many copies. Gives the first to win, if any."""
        games, lines = root[[0] * COPIES], np.zeros((COPIES, 0), int)
        # Each copy but the first has some of its moves hidden, so that they go different ways.
        hiding = 0.6 * np.linspace(0, 1, COPIES) ** 2
        while len(games) and lines.shape[1] < GAME_STEPS:
            masks = games.masks()
            offered = masks * (self.rng.random(masks.shape) >= hiding[:, None])
            offered = np.where(offered.any(axis=1, keepdims=True), offered, masks)
            lines = np.column_stack([lines, self.policy(games.observe(), offered)])
            games.step(lines[:, -1])
            if (won := games.end == End.WON).any():
                return lines[won][0].tolist()
            playing = games.end == End.PLAYING
            games, lines, hiding = games[playing], lines[playing], hiding[playing]
        return []


class Planner:
    """An agent, as `evaluate` and `compare` take one."""

    def start(self, rules: Rules, rng: np.random.Generator) -> PlannedGame:
        return PlannedGame(rules, rng)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare a planner with its own policy.")
    parser.add_argument("game", choices=["fortress-of-mercy", "marie-rose"])
    parser.add_argument("--deals", default="10000:10200")
    args = parser.parse_args()
    print(compare(args.game, {"ppo": "ppo", "planner": Planner()}, args.deals))

"""A fair best-first search, written with the planner interface alone.

    python examples/tree_search.py --deals 10000:10020

It is fair because it searches a game decoded from the observation, whose stock is in random order.
"""

import argparse
import heapq
import itertools
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from solitaire_agents import evaluate
from solitaire_env import Encoding, Game, Rules

RANKS = "A23456789TJQK"


def promise(game: Game) -> float:
    """A guess at how good a position is."""
    position = game.position()
    piles = [[RANKS.index(card[0]) for card in pile] for pile in position["tableau"]]
    in_the_way = sum(rank > min(pile[:at]) for pile in piles for at, rank in enumerate(pile) if at)
    space = 2 * piles.count([]) - len(position["waste"]) / 2
    return 2 * game.cards_home - in_the_way + space + 8 * position["merci"] * bool(in_the_way)


class TreeSearch:
    """An agent for `evaluate`. Each search tries `budget` moves, then follows its best line."""

    def __init__(self, budget: int = 2000) -> None:
        self.budget = budget

    def start(self, rules: Rules, rng: np.random.Generator) -> Callable[..., int]:
        encoding = Encoding(rules)
        model = gym.make("solitaire_env:Solitaire-v0", rules=rules).unwrapped
        plan: list[int] = []

        def act(observation: np.ndarray, mask: np.ndarray) -> int:
            # The real env also masks moves back to positions from before this plan began.
            if not plan or not mask[plan[0]]:
                model.reset(options={"position": encoding.decode(observation, rng).position()})
                plan[:] = self.search(model, mask)
            return plan.pop(0)

        return act

    def search(self, model: gym.Env, mask: np.ndarray) -> list[int]:
        """The actions that lead to the most promising position found."""
        order = itertools.count()
        frontier = [(0.0, next(order), model.get_state(), mask, [])]
        seen, best, tried = {model.game.key()}, (-np.inf, [int(mask.argmax())]), 0
        while frontier and tried < self.budget:
            _, _, state, mask, line = heapq.heappop(frontier)
            model.set_state(state)
            moves = {int(action): model.action_to_move(action) for action in np.flatnonzero(mask)}
            for action, move in moves.items():
                if move.kind == "merci" and line:  # hundreds of them: weigh them at the root only
                    continue
                model.set_state(state)
                _, _, over, _, info = model.step(action)
                tried += 1
                if info["is_success"]:
                    return [*line, action]
                game = model.game
                if over or game.key() in seen:
                    continue
                seen.add(game.key())
                score = promise(game)
                best = max(best, (score, [*line, action]), key=lambda found: found[0])
                if move.kind != "draw":  # the card it turned is a guess, so a plan ends here
                    node = model.get_state(), info["action_mask"], [*line, action]
                    heapq.heappush(frontier, (-score, next(order), *node))
        return best[1]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="A fair best-first search.")
    parser.add_argument("--game", default="fortress-of-mercy")
    parser.add_argument("--deals", default="10000:10020")
    parser.add_argument("--budget", type=int, default=2000, help="moves tried in each search")
    args = parser.parse_args(arguments)
    report = evaluate(args.game, TreeSearch(args.budget), deals=args.deals)
    print(f"won {report.wins} of {report.games}, with {report.illegal_actions} illegal actions")


if __name__ == "__main__":
    main()

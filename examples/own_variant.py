"""Your own variant: write its rules, give it an env id, and measure it.

python examples/own_variant.py
"""

import collections

import gymnasium as gym

from solitaire_agents import evaluate, load_agent
from solitaire_env import Game, Rules, solve

# Seven piles of four, built down in suit, with the other 24 cards in the stock and one merci.
SEVEN_TOWERS = Rules(decks=1, piles=(4,) * 7, runs=True, runs_to_empty=True, merci=1)

gym.register(
    "SevenTowers-v0",
    entry_point="solitaire_env:SolitaireEnv",
    vector_entry_point="solitaire_env:SolitaireVectorEnv",
    max_episode_steps=1000,
    kwargs={"rules": SEVEN_TOWERS.to_dict()},
)


def main(deals: range = range(10_000, 10_050)) -> None:
    env = gym.make("SevenTowers-v0", render_mode="ansi")
    env.reset(options={"deal": deals[0]})
    print(env.render())

    for rules in (SEVEN_TOWERS, SEVEN_TOWERS.replace(merci=0)):
        games = (Game.from_deal(rules, deal) for deal in deals)
        found = collections.Counter(solve(game, max_states=100_000).verdict for game in games)
        print(
            f"merci={rules.merci}: seeing the stock, the solver wins {found['winnable']} "
            f"of {len(deals)} and leaves {found['unknown']} unknown"
        )
    for name in ("random", "greedy"):
        report = evaluate(SEVEN_TOWERS, load_agent(name), deals=deals)
        print(f"{name} wins {report.wins} of {report.games}")


if __name__ == "__main__":
    main()

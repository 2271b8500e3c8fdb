"""How often the intervals of `compare` hold the truth, in simulated studies where it is known.

python tools/interval_coverage.py

A simulated run wins a deal if its seed's skill, the deal's ease and a normal draw of luck add up
to more than zero. The table sets our interval beside a plain bootstrap over seeds and deals.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.evaluation.statistics import method_difference, method_interval

DEALS, DRAWS = 1000, 2000
#: A true win rate, and the spread of the seeds' skill in units of one game's luck.
CASES = [(0.5, 0.0), (0.5, 0.1), (0.5, 0.4), (0.03, 0.1)]


def simulate(
    rng: np.random.Generator, seeds: int, ease: NDArray[Any], rate: float, spread: float
) -> NDArray[np.bool_]:
    """A row of wins for each seed. `ease` is a standard normal draw for each deal."""
    level = NormalDist().inv_cdf(rate) * math.sqrt(2 + spread**2)
    skill = spread * rng.standard_normal((seeds, 1))
    return level + skill + ease + rng.standard_normal((seeds, len(ease))) > 0


def plain_bootstrap(rng: np.random.Generator, wins: NDArray[np.bool_]) -> NDArray[Any]:
    seeds, deals = wins.shape
    picked_seeds = rng.multinomial(seeds, [1 / seeds] * seeds, DRAWS)
    # Deals that the same seeds won are alike, so it is enough to count how many of each are picked.
    codes, counts = np.unique(2 ** np.arange(seeds) @ wins, return_counts=True)
    kinds = (codes >> np.arange(seeds)[:, None]) & 1
    picked_deals = rng.multinomial(deals, counts / deals, DRAWS)
    return np.quantile(((picked_seeds @ kinds) * picked_deals).sum(1) / wins.size, [0.025, 0.975])


def coverage(seeds: int, rate: float, spread: float, studies: int) -> NDArray[Any]:
    """The shares of studies in which ours, ours for a difference, and the plain one were right."""
    rng, right = np.random.default_rng(seeds), []
    for _ in range(studies):
        ease = rng.standard_normal(DEALS)
        wins, rival = (simulate(rng, seeds, ease, each, spread) for each in (rate, 0.8 * rate))
        answers: list[tuple[Any, float]] = [
            (method_interval(wins, DRAWS), rate),
            (method_difference(wins, rival, DRAWS)[0], 0.2 * rate),
            (plain_bootstrap(rng, wins), rate),
        ]
        right.append([low <= truth <= high for (low, high), truth in answers])
    return np.mean(right, axis=0)


if __name__ == "__main__":
    print(
        "| seeds | a method | a difference | a method, by the plain bootstrap |\n"
        + "|---" * 4
        + "|"
    )
    for seeds in (2, 3, 5):
        shares = np.array([coverage(seeds, *case, studies=1000) for case in CASES])
        spans = [f"{100 * each.min():.0f}-{each.max():.0%}" for each in shares.T]
        print(f"| {seeds} | {' | '.join(spans)} |")

"""95% intervals and tests for the win rates of players and of methods."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Z = 1.959963984540054
_DRAWS = 50_000


def wilson_interval(wins: int, games: int) -> tuple[float, float]:
    if not games:
        return 0.0, 1.0
    centre = (wins + _Z**2 / 2) / (games + _Z**2)
    half = _Z * math.sqrt(wins * (games - wins) / games + _Z**2 / 4) / (games + _Z**2)
    return (centre - half if wins else 0.0), (centre + half if wins < games else 1.0)


def mcnemar_p_value(only_first: int, only_second: int) -> float:
    """The exact two-sided test, from the numbers of deals that just one of two players won."""
    split, fewer = only_first + only_second, min(only_first, only_second)
    if split - 2 * fewer <= 1:
        return 1.0
    scale = math.lgamma(split + 1) - split * math.log(2)
    logs = (scale - math.lgamma(k + 1) - math.lgamma(split - k + 1) for k in range(fewer + 1))
    return min(1.0, 2 * math.fsum(map(math.exp, logs)))


def paired_difference(
    only_first: int, only_second: int, games: int
) -> tuple[tuple[float, float], float]:
    """The interval and two-sided p-value of one player's win rate less another's."""
    p_value = mcnemar_p_value(only_first, only_second)
    return _agreeing(paired_interval(only_first, only_second, games), p_value), p_value


def _agreeing(interval: tuple[float, float], p_value: float) -> tuple[float, float]:
    """An approximate interval, widened to reach 0 if the test cannot rule 0 out."""
    low, high = interval
    return (min(low, 0.0), max(high, 0.0)) if p_value >= 0.05 else interval


def paired_interval(only_first: int, only_second: int, games: int) -> tuple[float, float]:
    """Tango's score interval for the first player's win rate less the second's."""
    low = _lower_end(only_first, only_second, games)
    return low, 0 - _lower_end(only_second, only_first, games)


def _lower_end(only_first: int, only_second: int, games: int) -> float:
    lead = only_first - only_second

    def too_low(difference: float) -> bool:
        # The likeliest share of deals that only the second wins, given this difference.
        linear = difference * (2 * games - lead) - only_first - only_second
        constant = -only_second * difference * (1 - difference)
        share = (math.sqrt(max(0.0, linear**2 - 8 * games * constant)) - linear) / (4 * games)
        variance = games * (2 * share + difference * (1 - difference))
        return lead - games * difference > _Z * math.sqrt(max(0.0, variance))

    low, high = -1.0, lead / games
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if too_low(middle) else (low, middle)
    return low


def method_interval(wins: NDArray[Any], draws: int = _DRAWS) -> tuple[float, float]:
    """For the mean of a table of wins, with a row for each seed and a column for each deal."""
    rng = np.random.default_rng(0)
    by_deal = wins.mean(axis=0)
    rates = _redraw_deals(by_deal, 0, rng, draws) + _redraw_seeds(wins, rng, draws)
    return _middle(rates.clip(0, 1), by_deal.mean())


def method_difference(
    first: NDArray[Any], second: NDArray[Any], draws: int = _DRAWS
) -> tuple[tuple[float, float], float]:
    """The interval and two-sided p-value of one table's mean less another's, on the same deals."""
    rng = np.random.default_rng(0)
    by_deal = first.mean(axis=0) - second.mean(axis=0)
    seeds = _redraw_seeds(first, rng, draws) - _redraw_seeds(second, rng, draws)
    leads = _redraw_deals(by_deal, -1, rng, draws) + seeds
    rarer = min(np.count_nonzero(leads <= 0), np.count_nonzero(leads >= 0))
    p_value = min(1.0, 2 * (int(rarer) + 1) / (draws + 1))
    return _agreeing(_middle(leads.clip(-1, 1), by_deal.mean()), p_value), p_value


def _redraw_deals(
    by_deal: NDArray[Any], lowest: float, rng: np.random.Generator, draws: int
) -> NDArray[Any]:
    """Means under random weights for the deals, as in the Bayesian bootstrap.

    Half a deal is added at each extreme, so that no wins at all still leaves some doubt.
    """
    values, counts = np.unique(by_deal.round(12), return_counts=True)
    return rng.dirichlet([*counts, 0.5, 0.5], draws) @ [*values, lowest, 1]


def _redraw_seeds(wins: NDArray[Any], rng: np.random.Generator, draws: int) -> NDArray[Any]:
    """What other seeds would add to the mean.

    Picking three seeds from three can never go beyond them, so the draws are from Student's t.
    Seeds also differ by chance on single deals. Redrawing the deals counts that, so it is removed.
    """
    seeds, deals = wins.shape
    if seeds == 1:
        return np.zeros(draws)
    chance = (wins - wins.mean(axis=0)).var(axis=1).sum() / ((seeds - 1) * max(1, deals - 1))
    variance = max(0.0, wins.mean(axis=1).var(ddof=1) - chance)
    return math.sqrt(variance / seeds) * rng.standard_t(seeds - 1, draws)


def _middle(values: NDArray[Any], estimate: float) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975])
    return float(min(low, estimate)), float(max(high, estimate))

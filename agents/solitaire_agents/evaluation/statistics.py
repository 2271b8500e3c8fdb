"""95% intervals and a test for win rates."""

import math

_Z = 1.959963984540054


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


def paired_interval(only_first: int, only_second: int, games: int) -> tuple[float, float]:
    """Tango's score interval for the first player's win rate less the second's."""
    return _lower_end(only_first, only_second, games), 0 - _lower_end(
        only_second, only_first, games
    )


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

"""Fits the constants of `analyse`, or checks them on other validation deals.

    python tools/calibrate_analysis.py fit [FOLDER]
    python tools/calibrate_analysis.py check [FOLDER]

`fit` prints CALIBRATION and SHRINKAGE for search/analysis.py, and `check` prints the figures of
docs/analysis.md. Each takes about ten minutes. FOLDER keeps the games and playouts for a next run,
and must be emptied when an agent changes.
"""

import argparse
import functools
import itertools
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents import analyse, evaluate
from solitaire_agents.search import analysis
from solitaire_agents.search.agent import shipped_value_network
from solitaire_agents.search.analysis import MARIE_ROSE
from solitaire_agents.search.turns import TurnSearch
from solitaire_env import Game
from solitaire_env.engine import board, calls
from solitaire_env.engine.moves import DRAW_MOVE
from solitaire_env.game import rewound, state_of
from solitaire_env.solver.solve import winning_line
from solitaire_env.support.files import write_text

SELF_PLAY_DEALS = range(11_000, 14_000)
# For each agent: its deals, and the reshuffles on which each flagged turn is played out.
FIT = {
    "greedy": (range(14_000, 14_150), 3),
    "ppo-v0": (range(14_000, 14_200), 12),
    "graph-v0": (range(14_000, 14_400), 13),
}
CHECK = {
    "greedy": (range(10_000, 10_100), 4),
    "ppo-v0": (range(10_000, 10_200), 8),
    "graph-v0": (range(10_000, 10_400), 12),
}
SEARCH_DEALS = range(10_000, 11_000)
PLAYOUT_WIDTH, ENDGAME_STATES = 60, 10_000
LEAST_GAP = 0.06  # smaller ones are mostly noise, and are never flagged


class Measurements:
    """Games and playouts, each computed once and kept in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def kept(self, name: str, compute: Callable[..., Any], *arguments: Any) -> Any:
        path = self._folder / f"{name}.json"
        if not path.exists():
            write_text(path, json.dumps(compute(*arguments)))
        return json.loads(path.read_text())

    def games(self, agent: str, deals: range) -> list[Game]:
        def play() -> Any:
            return evaluate(MARIE_ROSE, agent, deals, records=True).records

        return [*map(Game.from_record, self.kept(f"{agent}-{deals.start}-{deals.stop}", play))]

    def wins_lost(self, agent: str, game: Game, move_number: int, better: list[str], n: int) -> Any:
        name = f"playouts-{agent}-{game.deal}-{move_number}-{n}"
        return self.kept(name, wins_lost, game, move_number, better, n)


@functools.cache
def turn_search(width: int) -> TurnSearch:
    return TurnSearch(shipped_value_network(MARIE_ROSE), width)


def is_won_from(states: NDArray[Any]) -> bool:
    """With no stock left, by the solver."""
    home = states["home"][0] == MARIE_ROSE.cards
    return bool(home or winning_line(MARIE_ROSE, states, ENDGAME_STATES))


def self_play(deals: range) -> list[tuple[list[float], bool]]:
    """For each deal, the logit at each draw and whether the analysis's own search won."""
    games = []
    for deal in deals:
        states, logits = board.dealt(MARIE_ROSE, deal), []
        while states["stock"][0]:
            logit, codes = turn_search(analysis.WIDTH).best_afterstate(states)
            calls.replay(states, np.array([*codes, DRAW_MOVE], np.int32))
            logits.append(logit)
        games.append((logits, is_won_from(states)))
    return games


def wins_lost(game: Game, move_number: int, better: list[str], reshuffles: int) -> float:
    """How much more often the better turn wins than the one played, on the same reshuffles."""
    earlier = game.history[: move_number - 1]
    start = max((n for n, move in enumerate(earlier, 1) if move.kind == "draw"), default=0)
    rng, lead = np.random.default_rng([game.deal or 0, move_number]), 0
    for _ in range(reshuffles):
        reshuffled = rewound(game, start).determinize(rng)
        for sign, moves in ((1, better), (-1, [*map(str, earlier[start:]), "draw"])):
            trial = reshuffled.copy()
            for move in moves:
                trial.play(move)
            states = board.clone(state_of(trial))
            while states["stock"][0]:
                turn_search(PLAYOUT_WIDTH).play_turn(states)
            lead += sign * is_won_from(states)
    return lead / reshuffles


def mean_and_margin(values: NDArray[Any], deals: NDArray[Any]) -> str:
    """A mean with its 95% margin. The turns of one deal are not independent."""
    errors = [(values[deals == deal] - values.mean()).sum() for deal in np.unique(deals)]
    return f"{100 * values.mean():.1f} ± {196 * np.linalg.norm(errors) / len(values):.1f}"


def logistic_regression(terms: NDArray[Any], outcomes: NDArray[Any]) -> NDArray[Any]:
    weights = np.zeros(terms.shape[1])
    for _ in range(25):  # Newton's method
        chances = (1 + np.tanh(terms @ weights / 2)) / 2
        hessian = terms.T * (chances * (1 - chances)) @ terms
        weights += np.linalg.solve(hessian, terms.T @ (outcomes - chances))
    return weights


def fit_calibration(measurements: Measurements) -> None:
    terms: list[tuple[float, ...]] = []
    outcomes = []
    for first in SELF_PLAY_DEALS[::100]:
        for logits, won in measurements.kept(f"self-{first}", self_play, range(first, first + 100)):
            terms += map(analysis.calibration_terms, logits, range(len(logits), 0, -1))
            outcomes += [won] * len(logits)
    weights = logistic_regression(np.array(terms), np.array(outcomes))
    analysis.CALIBRATION = tuple(weights.round(2).tolist())  # the shrinkage is fitted with it
    print(f"CALIBRATION = {analysis.CALIBRATION}", flush=True)


def fit_shrinkage(measurements: Measurements) -> None:
    totals = np.zeros(2)
    for agent, (deals, n) in FIT.items():
        games = measurements.games(agent, deals)
        turns = [(g, t) for g in games for t in analysis.turns_of(g) if t.gap >= LEAST_GAP]
        lost = [measurements.wins_lost(agent, g, t.move_number, t.best_line, n) for g, t in turns]
        means = np.mean(lost), np.mean([turn.gap for _, turn in turns])
        print(f"{agent}: {len(turns)} turns lost {means[0]:.3f} for a gap of {means[1]:.3f}")
        totals += means
    print(f"SHRINKAGE = {totals[0] / totals[1]:.2f}")


def check_mistakes(measurements: Measurements, agent: str) -> None:
    deals, n = CHECK[agent]
    games = measurements.games(agent, deals)
    flagged = [(game, row) for game in games for row in analyse(game).mistakes]
    lost = [measurements.wins_lost(agent, g, r["move_number"], r["better"], n) for g, r in flagged]
    stated = np.mean([row["loss"] for _, row in flagged])
    measured = mean_and_margin(np.array(lost), np.array([game.deal for game, _ in flagged]))
    cells = f"{len(games)} | {len(flagged) / len(games):.1f} | {100 * stated:.1f} | {measured}"
    print(f"| `{agent}` | {cells} |", flush=True)


def check_calibration(measurements: Measurements) -> None:
    games = measurements.games("search-v0", SEARCH_DEALS)
    analyses = [analyse(game) for game in games]
    print(f"search-v0: {sum(len(a.mistakes) for a in analyses)} mistakes in {len(games)} games")
    chances, won, deals = np.transpose(
        [
            (row["win_chance"], game.outcome == "won", game.deal)
            for game, found in zip(games, analyses, strict=True)
            for row in found.rows
        ]
    )
    for low, high in itertools.pairwise([0, 0.2, 0.4, 0.6, 0.8, 1.001]):
        at = (low <= chances) & (chances < high)
        share = mean_and_margin(won[at], deals[at])
        print(f"| {low:.0%} to {high:.0%} | {100 * chances[at].mean():.1f} | {share} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["fit", "check"])
    parser.add_argument("folder", nargs="?", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        measurements = Measurements(arguments.folder or Path(temporary))
        if arguments.task == "fit":
            fit_calibration(measurements)
            fit_shrinkage(measurements)
        else:
            check_calibration(measurements)
            for name in CHECK:
                check_mistakes(measurements, name)

"""Baseline agents, training and evaluation. Only `train`, `networks` and `sb3` need torch."""

from typing import TYPE_CHECKING

from solitaire_env.support.extras import lazy_names as _lazy_names

if TYPE_CHECKING:
    from .datasets.making import make_dataset
    from .evaluation.compare import Comparison, Method, Pair, compare
    from .evaluation.evaluate import evaluate
    from .evaluation.plots import plot_runs
    from .evaluation.report import PlayerError, Report
    from .jobs.solving import solve_deals
    from .loading import load_agent
    from .players import Agent, BuiltIn, BuiltInPolicy, Planner, Policy, TextPlayer
    from .search.analysis import Analysis, analyse
    from .storage.runs import Run
    from .training.train import train
else:
    __getattr__ = _lazy_names(
        __name__,
        {
            "Comparison": ".evaluation.compare",
            "compare": ".evaluation.compare",
            "evaluate": ".evaluation.evaluate",
            "PlayerError": ".evaluation.report",
            "Report": ".evaluation.report",
            "plot_runs": ".evaluation.plots",
            "Method": ".evaluation.compare",
            "Pair": ".evaluation.compare",
            "make_dataset": ".datasets.making",
            "solve_deals": ".jobs.solving",
            "load_agent": ".loading",
            **dict.fromkeys(("Agent", "BuiltIn", "BuiltInPolicy", "Planner", "Policy"), ".players"),
            "TextPlayer": ".players",
            **dict.fromkeys(("Analysis", "analyse"), ".search.analysis"),
            "Run": ".storage.runs",
            "train": ".training.train",
        },
    )

__all__ = [
    "Agent",
    "Analysis",
    "BuiltIn",
    "BuiltInPolicy",
    "Comparison",
    "Method",
    "Pair",
    "Planner",
    "PlayerError",
    "Policy",
    "Report",
    "Run",
    "TextPlayer",
    "analyse",
    "compare",
    "evaluate",
    "load_agent",
    "make_dataset",
    "plot_runs",
    "solve_deals",
    "train",
]


def __dir__() -> list[str]:
    return __all__

"""Baseline agents, training and evaluation. Only `train`, `networks` and `sb3` need torch."""

from typing import TYPE_CHECKING

from solitaire_env.support.extras import lazy_names as _lazy_names

if TYPE_CHECKING:
    from .evaluation.compare import Comparison, Pair, compare
    from .evaluation.curves import plot_runs
    from .evaluation.evaluate import evaluate
    from .evaluation.failures import PlayerError
    from .evaluation.methods import Method
    from .evaluation.report import Report
    from .jobs.datasets.making import make_dataset
    from .jobs.solving.ranges import solve_deals
    from .loading import load_agent
    from .players import Agent, BuiltIn, BuiltInPolicy, Planner, Policy
    from .storage.runs import Run
    from .training.train import train
else:
    __getattr__ = _lazy_names(
        __name__,
        {
            "Comparison": ".evaluation.compare",
            "compare": ".evaluation.compare",
            "evaluate": ".evaluation.evaluate",
            "PlayerError": ".evaluation.failures",
            "Report": ".evaluation.report",
            "plot_runs": ".evaluation.curves",
            "Method": ".evaluation.methods",
            "Pair": ".evaluation.compare",
            "make_dataset": ".jobs.datasets.making",
            "solve_deals": ".jobs.solving.ranges",
            "load_agent": ".loading",
            **dict.fromkeys(("Agent", "BuiltIn", "BuiltInPolicy", "Planner", "Policy"), ".players"),
            "Run": ".storage.runs",
            "train": ".training.train",
        },
    )

__all__ = [
    "Agent",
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

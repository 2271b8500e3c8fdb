"""Baseline agents, training and evaluation. Only `train`, `networks` and `sb3` need torch."""

from typing import TYPE_CHECKING

from solitaire_env.support.extras import lazy_names as _lazy_names

if TYPE_CHECKING:
    from .evaluation.compare import Comparison, compare
    from .evaluation.evaluate import evaluate
    from .evaluation.failures import PlayerError
    from .evaluation.report import Report
    from .loading import load_agent
    from .players import Agent, BuiltIn, BuiltInPolicy, Policy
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
            "load_agent": ".loading",
            **dict.fromkeys(("Agent", "BuiltIn", "BuiltInPolicy", "Policy"), ".players"),
            "Run": ".storage.runs",
            "train": ".training.train",
        },
    )

__all__ = [
    "Agent",
    "BuiltIn",
    "BuiltInPolicy",
    "Comparison",
    "PlayerError",
    "Policy",
    "Report",
    "Run",
    "compare",
    "evaluate",
    "load_agent",
    "train",
]


def __dir__() -> list[str]:
    return __all__

"""Baseline agents, training and evaluation for solitaire_env. Only `train` and `sb3` need torch."""

from typing import TYPE_CHECKING

from solitaire_env._lazy import lazy_names as _lazy_names

if TYPE_CHECKING:
    from ._evaluation.compare import Comparison, compare
    from ._evaluation.evaluate import evaluate
    from ._evaluation.failures import PlayerError
    from ._evaluation.report import Report
    from ._loading import load_agent
    from ._training.folder import Run
    from ._training.train import train
else:
    __getattr__ = _lazy_names(
        __name__,
        {
            "Comparison": "._evaluation.compare",
            "compare": "._evaluation.compare",
            "evaluate": "._evaluation.evaluate",
            "PlayerError": "._evaluation.failures",
            "Report": "._evaluation.report",
            "load_agent": "._loading",
            "Run": "._training.folder",
            "train": "._training.train",
        },
    )

__all__ = [
    "Comparison",
    "PlayerError",
    "Report",
    "Run",
    "compare",
    "evaluate",
    "load_agent",
    "train",
]


def __dir__() -> list[str]:
    return __all__

"""Baseline agents, training and evaluation. Only `train`, `networks` and `sb3` need torch."""

from .datasets.making import make_dataset
from .evaluation.compare import Comparison, Method, Pair, compare
from .evaluation.evaluate import evaluate
from .evaluation.plots import plot_runs
from .evaluation.report import PlayerError, Report
from .loading import load_agent
from .players.adapters import Agent, Planner
from .players.base import BuiltIn, BuiltInPolicy, Policy
from .players.text import TextPlayer
from .search.analysis import Analysis, analyse
from .solving import solve_deals
from .storage.runs import Run
from .training.train import train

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

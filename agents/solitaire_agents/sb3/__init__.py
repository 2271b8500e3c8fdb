"""Stable-Baselines3 parts: a VecEnv over the native env, and two policies for MaskablePPO."""

from solitaire_env.support.extras import require_extra as _require_extra

_require_extra("train", "torch", "stable_baselines3", "sb3_contrib")

from .buffer import MoveScoringBuffer  # noqa: E402
from .models import load_model  # noqa: E402
from .policies import CardGraphPolicy, MoveScoringPolicy  # noqa: E402
from .vec_env import SolitaireVecEnv  # noqa: E402

__all__ = [
    "CardGraphPolicy",
    "MoveScoringBuffer",
    "MoveScoringPolicy",
    "SolitaireVecEnv",
    "load_model",
]

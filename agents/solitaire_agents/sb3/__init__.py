"""Stable-Baselines3 parts: a VecEnv over the native env, and a policy that scores legal moves."""

from solitaire_env._lazy import require_extra as _require_extra

_require_extra("train", "torch", "stable_baselines3", "sb3_contrib")

from ._buffer import MoveScoringBuffer  # noqa: E402
from ._models import load_model  # noqa: E402
from ._policy import MoveScoringPolicy  # noqa: E402
from ._vec_env import SolitaireVecEnv  # noqa: E402

__all__ = ["MoveScoringBuffer", "MoveScoringPolicy", "SolitaireVecEnv", "load_model"]

# Saved models name these classes, so the names they store must be the public ones.
MoveScoringBuffer.__module__ = MoveScoringPolicy.__module__ = __name__

"""Algorithms improve a network. Give `train` a subclass of `PPO`, or of `Algorithm`."""

from solitaire_env.support.extras import require_extra as _require_extra

_require_extra("train", "torch")

from .base import Algorithm  # noqa: E402
from .env import TrainingEnv  # noqa: E402
from .ppo import PPO, Minibatch, Rollout, Transition  # noqa: E402

__all__ = ["Algorithm", "TrainingEnv", "PPO", "Minibatch", "Rollout", "Transition"]  # noqa: RUF022

"""Loading the `.zip` files that Stable-Baselines3 saves."""

from pathlib import Path
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.save_util import load_from_zip_file

from solitaire_env import FormatError


def load_zip(path: Path, env: Any, options: dict[str, Any]) -> Any:
    """The model in a file, loaded by the algorithm that saved it. `options` go to its `load`."""
    try:
        data = load_from_zip_file(path, device="cpu")[0] or {}
        algorithm: Any = PPO if "clip_range" in data else DQN if "exploration_rate" in data else A2C
        if any("Maskable" in base.__name__ for base in data["policy_class"].__mro__):
            algorithm = MaskablePPO
        return algorithm.load(path, env, **options)
    except Exception as error:  # unpickling can fail in any way
        raise FormatError(
            f"{path}: the model is damaged, or cannot be loaded here "
            f"({type(error).__name__}: {error})"
        ) from error

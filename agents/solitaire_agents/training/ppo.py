"""Learns a policy with sb3-contrib's MaskablePPO."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from ..evaluation.evaluate import evaluate
from ..recipes import PolicyRecipe, PPORecipe
from ..registry import from_weights
from ..sb3.models import load_layers, new_env, new_model
from ..search.shaping import Coached, search_layers
from ..storage.weights import Weights
from .hardware import check_memory
from .learner import TrainStats
from .settings import Settings


class _Tally(BaseCallback):
    """Counts steps and finished games."""

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.stats = TrainStats()
        self.has_finished = np.zeros(rows, bool)

    def _on_step(self) -> bool:
        self.stats.steps += len(self.locals["dones"])
        for row in self.locals["dones"].nonzero()[0].tolist():
            info = self.locals["infos"][row]
            if "episode" in info:  # not just the end of a coached turn
                self.stats.add(TrainStats(0, 1, info["is_success"], info["cards_home"]))
                self.has_finished[row] = True
        return True


class PPOLearner:
    def __init__(self, settings: Settings, seed: int, device: torch.device) -> None:
        assert isinstance(settings.recipe, PolicyRecipe)
        self._rules, self._recipe = settings.rules, settings.recipe
        check_memory(self._recipe.least_memory(self._rules), "envs, rollout or the network's size")
        self._model = self._new_model(settings, seed, device)
        self._tally = _Tally(settings.recipe.envs)
        self.network: torch.nn.Module = self._model.policy
        self.optimizer = self._model.policy.optimizer

    def _new_model(self, settings: Settings, seed: int, device: torch.device) -> MaskablePPO:
        rules, recipe = settings.rules, self._recipe
        env: Any = new_env(rules, recipe, deals=settings.deals)
        if isinstance(recipe, PPORecipe) and recipe.coach:
            env = Coached(env, rules, search_layers(recipe.coach, rules), recipe.move_cost)
        return new_model(rules, settings.policy, recipe, env, seed=seed, device=device)

    def layers(self) -> dict[str, NDArray[Any]]:
        return {key: value.cpu().numpy().copy() for key, value in self.network.state_dict().items()}

    def start_from(self, weights: Weights) -> None:
        load_layers(self.network, weights)

    def score(self, weights: Weights, deals: range) -> tuple[float, float]:
        report = evaluate(self._rules, from_weights("validation", weights), deals)
        return report.win_rate, report.mean_cards_home

    def learn(self, remaining: float) -> TrainStats:
        model, tally = self._model, self._tally
        model.lr_schedule = ConstantSchedule(self._recipe.rate_at(remaining))
        model.set_logger(Logger(None, []))
        tally.stats = stats = TrainStats()
        model.learn(1, tally, log_interval=1 << 30, reset_num_timesteps=False)  # one rollout
        logged = model.logger.name_to_value
        stats.losses = {key.removeprefix("train/"): float(logged[key]) for key in logged}
        stats.only_quick_games = bool(tally.has_finished.mean() < 0.9)
        return stats

"""Learns a policy with sb3-contrib's MaskablePPO."""

from typing import Any

import torch
from numpy.typing import NDArray
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from solitaire_env import SolitaireError

from ..baselines.table import find_weights, from_weights
from ..baselines.trained import check_game
from ..evaluation.evaluate import evaluate
from ..recipes import PPORecipe
from ..sb3.models import load_layers, new_model
from ..storage.weights import Weights, read_weights
from .coaching import Coached
from .learner import TrainStats
from .settings import Settings


class _Tally(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self.stats = TrainStats()

    def _on_step(self) -> bool:
        self.stats.steps += len(self.locals["dones"])
        for row in self.locals["dones"].nonzero()[0].tolist():
            info = self.locals["infos"][row]
            if "episode" in info:  # not just the end of a coached turn
                self.stats.add(TrainStats(0, 1, info["is_success"], info["cards_home"]))
        return True


class PPOLearner:
    def __init__(self, settings: Settings, seed: int, device: torch.device) -> None:
        rules, policy, recipe = settings.rules, settings.policy, settings.recipe
        assert isinstance(recipe, PPORecipe)
        self._rules, self._rate = rules, recipe.learning_rate
        self._model = new_model(rules, policy, recipe, seed=seed, device=device)
        if recipe.coach:
            coach = read_weights(find_weights(recipe.coach, rules))
            if coach.policy != "search":
                raise SolitaireError(f"a coach is a search agent, and {recipe.coach} is not one")
            check_game(recipe.coach, coach.rules, rules)
            env = self._model.env
            assert env is not None
            self._model.env = Coached(env, rules, coach, recipe.move_cost)
        self._model.set_logger(Logger(None, []))
        self.network: torch.nn.Module = self._model.policy
        self.optimizer = self._model.policy.optimizer

    def layers(self) -> dict[str, NDArray[Any]]:
        return {key: value.cpu().numpy().copy() for key, value in self.network.state_dict().items()}

    def start_from(self, weights: Weights) -> None:
        load_layers(self.network, weights)

    def score(self, weights: Weights, deals: range) -> tuple[float, float]:
        report = evaluate(self._rules, from_weights("validation", weights), deals)
        return report.win_rate, report.mean_cards_home

    def learn(self, remaining: float) -> TrainStats:
        model, tally = self._model, _Tally()
        model.lr_schedule = ConstantSchedule(self._rate * remaining)
        model.learn(1, tally, log_interval=1 << 30, reset_num_timesteps=False)  # one rollout
        logged = model.logger.name_to_value
        tally.stats.losses = {key.removeprefix("train/"): float(logged[key]) for key in logged}
        return tally.stats

"""Teaches a policy the moves of a `search` agent, by DAgger (Ross, Gordon and Bagnell, 2011).

The teacher labels every position and plays most moves. The pupil plays the rest, so that it also
learns its way out of its own mistakes. Like the pupil, the teacher never sees the stock's order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from solitaire_env import Rules
from solitaire_env.engine.state import Array
from solitaire_env.solver.solve import winning_line

from ..baselines.follower import Follower
from ..recipes import GraphRecipe
from ..sb3.models import new_model
from ..search.shaping import search_layers
from ..search.turns import Planner
from ..training.lessons import Pupil, WithFlat
from ..training.ppo import PPOLearner
from ..training.settings import Settings
from .regret import Regrets

# The solver's limits. A win that takes longer to find is seldom one that a policy can learn.
_ENDGAME_STATES, _OPEN_STATES = 3000, 20_000
_NO_LABEL = -1


def _line_finder(rules: Rules, planner: Planner | None) -> Callable[[Array], list[int]]:
    def find_line(states: Array) -> list[int]:
        if planner and states["stock"][0]:
            return planner.plan(states)
        return winning_line(rules, states, _ENDGAME_STATES if planner else _OPEN_STATES)

    return find_line


class _Labelled(WithFlat):
    """Keeps the teacher's action for each step in `labels`, and mostly plays it."""

    def __init__(
        self, settings: Settings, recipe: GraphRecipe, planner: Planner | None, seed: int
    ) -> None:
        super().__init__(settings, recipe)
        self._rules, self._find_line = settings.rules, _line_finder(settings.rules, planner)
        self._teachers = [Follower(self._rules, self._find_line) for _ in range(recipe.envs)]
        self._own_moves, self._rng = recipe.own_moves, np.random.default_rng(seed)
        self.labels: list[NDArray[np.int64]] = []

    def step_async(self, actions: NDArray[Any]) -> None:
        rows = zip(self._teachers, self.flat_observations, self.flat.action_masks(), strict=True)
        labels = np.array([teacher(observation, mask) for teacher, observation, mask in rows])
        # Where the teacher would take back the pupil's move, the mask leaves it with no good label.
        labels[[teacher.was_blocked for teacher in self._teachers]] = _NO_LABEL
        self.labels.append(labels)
        own = (self._rng.random(len(actions)) < self._own_moves) | (labels == _NO_LABEL)
        super().step_async(np.where(own, actions, labels))

    def step_wait(self) -> VecEnvStepReturn:
        stepped = super().step_wait()
        for row in np.flatnonzero(stepped[2]):
            self._teachers[row] = Follower(self._rules, self._find_line)
        return stepped


class _Imitator(Pupil):
    env: _Labelled
    regrets: Regrets | None
    weight: float

    def train(self) -> None:
        self.rollout_buffer.actions[..., 0] = self.env.labels
        self.env.labels.clear()
        super().train()

    def _policy_loss(self, batch: Any, log_probs: torch.Tensor) -> torch.Tensor:
        labels = batch.actions.long().flatten()
        loss = torch.nn.functional.nll_loss(
            log_probs, labels, ignore_index=_NO_LABEL, reduction="sum"
        )
        if self.regrets:
            loss = loss + self.weight * self.regrets.expected(batch.observations, log_probs).sum()
        return loss / len(labels)


class TaughtLearner(PPOLearner):
    def _new_model(self, settings: Settings, seed: int, device: torch.device) -> MaskablePPO:
        rules, recipe = settings.rules, settings.recipe
        assert isinstance(recipe, GraphRecipe)
        layers = search_layers(recipe.teacher, rules)
        planner = Planner(layers, recipe.teacher_width) if layers else None
        env = _Labelled(settings, recipe, planner, seed)
        model = new_model(rules, settings.policy, recipe, env, _Imitator, seed=seed, device=device)
        model.weight = recipe.regret
        model.regrets = Regrets(rules, layers) if recipe.regret else None
        return model

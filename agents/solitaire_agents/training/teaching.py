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
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper

from solitaire_env import Rules
from solitaire_env.engine.state import Array
from solitaire_env.solver.solve import winning_line

from ..baselines.follower import Follower
from ..networks.planner import Planner
from ..recipes import GraphRecipe
from ..sb3.models import new_env, new_model
from ..sb3.vec_env import SolitaireVecEnv
from .coaching import search_layers
from .ppo import PPOLearner
from .settings import Settings

# The solver's limits. A win that takes longer to find is seldom one that a policy can learn.
_ENDGAME_STATES, _OPEN_STATES = 3000, 20_000


def _line_finder(rules: Rules, recipe: GraphRecipe) -> Callable[[Array], list[int]]:
    layers = search_layers(recipe.teacher, rules)
    planner = Planner(layers, recipe.teacher_width) if layers else None

    def find_line(states: Array) -> list[int]:
        if planner and states["stock"][0]:
            return planner.plan(states)
        return winning_line(rules, states, _ENDGAME_STATES if planner else _OPEN_STATES)

    return find_line


class _Labelled(VecEnvWrapper):
    """Keeps the teacher's action for each step in `labels`, and mostly plays it."""

    def __init__(self, settings: Settings, recipe: GraphRecipe, seed: int) -> None:
        self._rules = rules = settings.rules
        super().__init__(new_env(rules, recipe, deals=settings.deals))
        # The same games again, as the teacher reads them.
        self._flat = SolitaireVecEnv(rules, recipe.envs, deals=settings.deals)
        self._find_line = _line_finder(rules, recipe)
        self._own_moves, self._rng = recipe.own_moves, np.random.default_rng(seed)
        self.labels: list[list[int]] = []

    def seed(self, seed: int | None = None) -> Any:
        return self._flat.seed(self.venv.seed(seed)[0])

    def reset(self) -> Any:
        self._teachers = [Follower(self._rules, self._find_line) for _ in range(self.num_envs)]
        self._seen: Any = self._flat.reset()
        return self.venv.reset()

    def step_async(self, actions: NDArray[Any]) -> None:
        rows = zip(self._teachers, self._seen, self._flat.action_masks(), strict=True)
        self.labels.append([teacher(observation, mask) for teacher, observation, mask in rows])
        own = self._rng.random(len(actions)) < self._own_moves
        played = np.where(own, actions, self.labels[-1])
        self._seen = self._flat.step(played)[0]
        self.venv.step_async(played)

    def step_wait(self) -> VecEnvStepReturn:
        stepped = self.venv.step_wait()
        for row in np.flatnonzero(stepped[2]):
            self._teachers[row] = Follower(self._rules, self._find_line)
        return stepped


class _Pupil(MaskablePPO):
    """Plays and learns values as MaskablePPO does. Its policy learns the labels."""

    env: _Labelled

    def train(self) -> None:
        self._update_learning_rate(self.policy.optimizer)
        self.rollout_buffer.actions[..., 0] = self.env.labels
        self.env.labels.clear()
        for _ in range(self.n_epochs):
            for batch in self.rollout_buffer.get(self.batch_size):
                labels = batch.actions.flatten()
                values, log_probs, _ = self.policy.evaluate_actions(
                    batch.observations, labels, batch.action_masks
                )
                imitation = -log_probs.mean()
                value_loss = (values.flatten() - batch.returns).square().mean()
                self.policy.optimizer.zero_grad()
                (imitation + self.vf_coef * value_loss).backward()
                torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
                self.policy.optimizer.step()
                self.logger.record_mean("train/imitation_loss", imitation.item())
                self.logger.record_mean("train/value_loss", value_loss.item())


class TaughtLearner(PPOLearner):
    def _new_model(self, settings: Settings, seed: int, device: torch.device) -> MaskablePPO:
        rules, recipe = settings.rules, settings.recipe
        assert isinstance(recipe, GraphRecipe)
        env = _Labelled(settings, recipe, seed)
        return new_model(rules, settings.policy, recipe, env, _Pupil, seed=seed, device=device)

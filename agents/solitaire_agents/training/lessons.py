"""What the two ways of teaching a graph policy share: an env for the teacher, and an update."""

import abc
from typing import Any

import torch
from gymnasium import spaces
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper
from torch import Tensor

from ..common.vec_env import SolitaireVecEnv
from ..recipes import GraphRecipe
from ..sb3.models import new_env
from .settings import Settings


class WithFlat(VecEnvWrapper):
    """A recipe's env, whose observations also hold the flat one, which teachers read."""

    def __init__(self, settings: Settings, recipe: GraphRecipe) -> None:
        graph = new_env(settings.rules, recipe, deals=settings.deals)
        self.flat = SolitaireVecEnv(settings.rules, recipe.envs, deals=settings.deals)
        keys: Any = graph.observation_space
        super().__init__(graph, spaces.Dict({**keys, "flat": self.flat.observation_space}))

    def seed(self, seed: int | None = None) -> Any:
        return self.flat.seed(self.venv.seed(seed)[0])

    def reset(self) -> Any:
        return self._joined(self.venv.reset(), self.flat.reset())

    def step_async(self, actions: NDArray[Any]) -> None:
        self.venv.step_async(actions)
        self.flat.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        graph, rewards, done, infos = self.venv.step_wait()
        return self._joined(graph, self.flat.step_wait()[0]), rewards, done, infos

    def _joined(self, graph: Any, flat: Any) -> Any:
        self.flat_observations = flat
        return graph | {"flat": flat}


class Pupil(MaskablePPO):
    """Plays and learns values as MaskablePPO does, with a loss of its own for the policy."""

    @abc.abstractmethod
    def _policy_loss(self, batch: Any, log_probs: Tensor) -> Tensor:
        """The loss of a batch of the rollout buffer, given each action's log probability."""

    def train(self) -> None:
        policy: Any = self.policy
        self._update_learning_rate(policy.optimizer)
        for _ in range(self.n_epochs):
            for batch in self.rollout_buffer.get(self.batch_size):
                log_probs, values = policy._judge(batch.observations, batch.action_masks)
                policy_loss = self._policy_loss(batch, log_probs)
                value_loss = (values.flatten() - batch.returns).square().mean()
                policy.optimizer.zero_grad()
                (policy_loss + self.vf_coef * value_loss).backward()
                torch.nn.utils.clip_grad_norm_(policy.parameters(), self.max_grad_norm)
                policy.optimizer.step()
                self.logger.record_mean("train/policy_loss", policy_loss.item())
                self.logger.record_mean("train/value_loss", value_loss.item())

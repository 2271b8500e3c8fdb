"""The one PPO update (Schulman et al., 2017), with auxiliary losses, and the trainer round it."""

import abc
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from solitaire_env import Rules

from .recipe import PPORecipe
from .trainer import Setup, Trainer, TrainStats
from .vec_env import SolitaireVecEnv


class AuxiliaryLoss(NamedTuple):
    """A term to add to PPO's loss."""

    weight: float
    #: From a minibatch's observations, masks and log probabilities of all actions, to a scalar.
    function: Callable[[Any, Tensor, Tensor], Tensor]


class PPO(MaskablePPO):
    """MaskablePPO collects the rollouts, and this class learns from them.

    Auxiliary losses need a policy with `_log_probs_and_values`, such as the graph policy.
    """

    auxiliary_losses: Mapping[str, AuxiliaryLoss] = {}
    #: False where a teacher plays some of the moves, which would bias the policy gradient.
    on_policy = True

    def train(self) -> None:
        """Take a gradient step on each minibatch of the rollout, `n_epochs` times over."""
        policy, buffer = self.policy, self.rollout_buffer
        policy.set_training_mode(True)
        parameters = list(policy.parameters())
        weights = {
            "policy_gradient_loss": float(self.on_policy),
            "entropy_loss": self.ent_coef * self.on_policy,
            "value_loss": self.vf_coef,
            **{name: loss.weight for name, loss in self.auxiliary_losses.items()},
        }
        for _ in range(self.n_epochs):
            for batch in buffer.get(self.batch_size):
                losses = self._losses(batch)
                total: Any = sum(weights[name] * loss for name, loss in losses.items())
                policy.optimizer.zero_grad()
                total.backward()
                torch.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
                policy.optimizer.step()
                for name, loss in (losses | {"loss": total}).items():
                    self.logger.record_mean(f"train/{name}", loss.item())
        explained = explained_variance(buffer.values.flatten(), buffer.returns.flatten())
        self.logger.record("train/explained_variance", explained)

    def _losses(self, batch: Any) -> dict[str, Tensor]:
        policy: Any = self.policy
        seen, masks, actions = batch.observations, batch.action_masks, batch.actions.long()
        losses = {}
        if self.auxiliary_losses:
            log_probs, values = policy._log_probs_and_values(seen, masks)
            log_prob, entropy = log_probs.gather(1, actions)[:, 0], entropy_of(log_probs)
            for name, loss in self.auxiliary_losses.items():
                losses[name] = loss.function(seen, masks, log_probs)
        else:
            values, log_prob, entropy = policy.evaluate_actions(seen, actions.flatten(), masks)
        losses["value_loss"] = (values.flatten() - batch.returns).square().mean()
        if not self.on_policy:
            return losses

        advantages = batch.advantages
        if len(advantages) > 1:  # one step has no standard deviation
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratio = log_prob - batch.old_log_prob
        ratio, clip = log_ratio.exp(), self.clip_range(1)  # type: ignore[operator]
        clipped = ratio.clamp(1 - clip, 1 + clip)
        losses["policy_gradient_loss"] = -torch.min(ratio * advantages, clipped * advantages).mean()
        losses["entropy_loss"] = -entropy.mean()
        self.logger.record_mean("train/approx_kl", (ratio - 1 - log_ratio).mean().item())
        self.logger.record_mean("train/clip_fraction", (ratio != clipped).float().mean().item())
        return losses


def entropy_of(log_probs: Tensor) -> Tensor:
    """Each row's entropy. The bound spares `exp` its slow path for the masked actions."""
    bounded = log_probs.clamp_min(-30)
    return -(bounded.exp() * bounded).sum(1)


def warn_of_unused(policy: str, given: Mapping[str, Any], unused: Mapping[str, Any]) -> None:
    """Warn of each `unused` option of SB3's policies that was given another value than its own.

    An error would keep models that were saved with such an option from loading.
    """
    for name, value in unused.items():
        if given.get(name) not in (None, {}, value):
            warnings.warn(f"{policy} builds its own network, and ignores {name}", stacklevel=3)


#: The options that shape Stable-Baselines3's stock network, with their defaults.
STOCK_NETWORK_OPTIONS = {
    "activation_fn": torch.nn.Tanh,
    "ortho_init": True,
    "features_extractor_kwargs": None,
    "share_features_extractor": True,
    "normalize_images": True,
}


class _GameCounter(BaseCallback):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.stats = TrainStats()
        self.has_finished = np.zeros(rows, bool)

    def _on_step(self) -> bool:
        self.stats.steps += len(self.locals["dones"])
        for row in self.locals["dones"].nonzero()[0].tolist():
            info = self.locals["infos"][row]
            if "episode" in info:  # value shaping also ends an episode at each draw
                self.stats.add(TrainStats(0, 1, info["is_success"], info["cards_home"]))
                self.has_finished[row] = True
        return True


def new_env(rules: Rules, recipe: PPORecipe, **options: Any) -> SolitaireVecEnv:
    """The games that a recipe trains on. `options` are the env's."""
    return SolitaireVecEnv(
        rules,
        recipe.envs,
        observation=recipe.observation,
        reward=recipe.reward,
        reward_scale=recipe.reward_scale,
        move_cost=recipe.move_cost,
        **options,
    )


class PPOTrainer(Trainer):
    """Trains a policy with PPO. A subclass names the policy, and may wrap the env or add losses."""

    def __init__(self, setup: Setup) -> None:
        self.recipe = setup.recipe
        env = self.wrap(new_env(setup.rules, setup.recipe, deals=setup.deals), setup)
        self.model = self.new_model(setup.recipe, env, PPO, seed=setup.seed, device=setup.device)
        self.model.auxiliary_losses = self.auxiliary_losses(setup)
        self.network, self.optimizer = self.model.policy, self.model.policy.optimizer
        self._counter = _GameCounter(setup.recipe.envs)

    @classmethod
    @abc.abstractmethod
    def policy_options(cls, recipe: Any) -> dict[str, Any]:
        """MaskablePPO's `policy` and `policy_kwargs`, and any other arguments that go with them."""

    def wrap(self, env: SolitaireVecEnv, setup: Setup) -> VecEnv:
        """The env as the model sees it."""
        return env

    def auxiliary_losses(self, setup: Setup) -> dict[str, AuxiliaryLoss]:
        """The terms to add to PPO's loss, by the names that TensorBoard shows."""
        return {}

    @classmethod
    def new_model(
        cls, recipe: PPORecipe, env: Any, algorithm: type[MaskablePPO] = MaskablePPO, **options: Any
    ) -> Any:
        """An untrained model. `options` are MaskablePPO's, and override the recipe."""
        arguments: dict[str, Any] = {
            "learning_rate": recipe.learning_rate,
            "n_steps": recipe.rollout,
            "batch_size": recipe.batch,
            "n_epochs": recipe.epochs,
            "gamma": recipe.gamma,
            "gae_lambda": recipe.gae_lambda,
            "ent_coef": recipe.entropy,
            "vf_coef": recipe.value_weight,
            **cls.policy_options(recipe),
        }
        kept, given = dict(arguments["policy_kwargs"]), options.get("policy_kwargs") or {}
        if "optimizer_class" in given:
            kept.pop("optimizer_kwargs", None)
        arguments |= options | {"policy_kwargs": kept | given}
        return algorithm(env=env, **arguments)

    def learn(self) -> TrainStats:
        model, counter = self.model, self._counter
        model.set_logger(Logger(None, []))
        counter.stats = stats = TrainStats()
        model.learn(1, counter, log_interval=None, reset_num_timesteps=False)  # one rollout
        logged = model.logger.name_to_value
        stats.losses = {key.removeprefix("train/"): float(logged[key]) for key in logged}
        stats.only_quick_games = bool(counter.has_finished.mean() < 0.9)
        return stats

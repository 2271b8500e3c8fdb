"""Masked PPO in RLlib, on this machine or on a Ray cluster.

    pip install torch "ray[rllib]"
    python examples/rllib_ppo.py --iterations 30 --out runs/rllib
    python examples/rllib_ppo.py --ray auto --runners 64

Every node needs solitaire-env installed. This file travels to the nodes by itself.
"""

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune import register_env
from torch import nn

from solitaire_agents import evaluate
from solitaire_env import Rules
from solitaire_env.wrappers import MaskInObservation


def make_env(keywords: dict[str, Any]) -> gym.Env:
    return MaskInObservation(gym.make("solitaire_env:Solitaire-v0", **keywords), "rllib")


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """An MLP that gives masked actions no probability."""

    def setup(self) -> None:
        inputs = self.observation_space["observations"].shape[0]
        self.body = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU())
        self.actor, self.critic = nn.Linear(64, self.action_space.n), nn.Linear(64, 1)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        seen = batch[Columns.OBS]
        logits = self.actor(self.body(seen["observations"]))
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(seen["action_mask"] == 0, -1e9)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic(self.body(batch[Columns.OBS]["observations"])).squeeze(-1)

    def policy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The likeliest actions, in the form that `evaluate` takes."""
        seen = {"observations": torch.tensor(observations), "action_mask": torch.tensor(masks)}
        logits = self.forward_inference({Columns.OBS: seen})[Columns.ACTION_DIST_INPUTS]
        return logits.argmax(-1).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description="Masked PPO in RLlib.")
    parser.add_argument("--game", default="fortress-of-mercy")
    parser.add_argument("--head-start", type=int, default=20, help="cards that begin at home")
    parser.add_argument("--iterations", type=int, default=30, help="of 2,048 steps for each runner")
    parser.add_argument("--runners", type=int, default=2, help="processes that play games")
    parser.add_argument("--ray", metavar="ADDRESS", help="a cluster; by default, this machine")
    parser.add_argument("--out", type=Path, help="a folder for the last checkpoint")
    args = parser.parse_args()

    rules = Rules.named(args.game, head_start=args.head_start)
    ray.init(args.ray)
    register_env("solitaire", make_env)
    algorithm = (
        PPOConfig()
        .environment("solitaire", env_config={"rules": rules.to_dict()})
        .env_runners(num_env_runners=args.runners, num_envs_per_env_runner=16)
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        .training(train_batch_size_per_learner=2048 * max(1, args.runners), minibatch_size=512)
        .training(num_epochs=3, lr=2e-3, lambda_=0.9, clip_param=0.2, use_kl_loss=False)
        .training(entropy_coeff=0.01, vf_loss_coeff=0.5, grad_clip=0.5)
        .debugging(seed=0)
        .build_algo()
    )
    for iteration in range(1, args.iterations + 1):
        played = algorithm.train()["env_runners"]
        print(f"iteration {iteration}: mean return {played.get('episode_return_mean', np.nan):.3f}")
    if args.out:
        algorithm.save_to_path(args.out.resolve())
    report = evaluate(rules, algorithm.get_module().policy, deals="10000:10200")
    print(f"won {report.wins} of {report.games}, with {report.illegal_actions} illegal actions")
    algorithm.stop()


if __name__ == "__main__":
    main()

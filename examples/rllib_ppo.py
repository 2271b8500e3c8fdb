"""Masked PPO in RLlib with the card-graph network, on this machine or on a Ray cluster.

    pip install torch "ray[rllib]"
    python examples/rllib_ppo.py --iterations 100 --out runs/rllib
    python examples/rllib_ppo.py --ray auto --runners 64

Every node needs solitaire-env installed. This file travels to the nodes by itself.
"""

import argparse
import tempfile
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

from solitaire_agents import evaluate
from solitaire_agents.networks import CardGraphNet, likeliest_actions
from solitaire_env import Rules
from solitaire_env.wrappers import MaskInObservation


def make_env(keywords: dict[str, Any]) -> gym.Env:
    env = gym.make("solitaire_env:Solitaire-v0", observation="graph", **keywords)
    return MaskInObservation(env, "rllib")


class GraphModule(TorchRLModule, ValueFunctionAPI):
    """Any network from observations and masks to logits and values can stand in for ours."""

    def setup(self) -> None:
        self.net = CardGraphNet(width=32, rounds=3)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        return {Columns.ACTION_DIST_INPUTS: self._judge(batch)[0]}

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        # RLlib hands the embeddings to `compute_values`, which saves it a second pass.
        logits, values = self._judge(batch)
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        if embeddings is not None:
            return embeddings
        with torch.no_grad():
            return self._judge(batch)[1]

    def _judge(self, batch: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
        return self.net(batch[Columns.OBS]["observations"], batch[Columns.OBS]["action_mask"])

    @torch.no_grad()
    def policy(self, observations: dict[str, np.ndarray], masks: np.ndarray) -> np.ndarray:
        """The likeliest actions, in the form that `evaluate` takes."""
        seen = {key: torch.from_numpy(array) for key, array in observations.items()}
        return likeliest_actions(self.net(seen, torch.from_numpy(masks))[0], seen).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description="Masked PPO in RLlib.")
    parser.add_argument("--game", default="fortress-of-mercy", help="or try mini-fortress")
    parser.add_argument(
        "--iterations", type=int, default=100, help="of 2,048 steps for each runner"
    )
    parser.add_argument("--runners", type=int, default=2, help="processes that play games")
    parser.add_argument("--ray", metavar="ADDRESS", help="a cluster; by default, this machine")
    parser.add_argument("--out", type=Path, help="a folder for the last checkpoint")
    args = parser.parse_args()
    if args.out:
        try:  # now, and not only after training
            args.out.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=args.out).close()
        except OSError as error:
            parser.error(f"cannot write to {args.out}: {error.strerror}")

    rules = Rules.named(args.game)
    torch.set_num_threads(1)  # more would fight the runners for cores, and the network is small
    ray.init(args.ray)
    register_env("solitaire", make_env)
    algorithm = (
        PPOConfig()
        .environment("solitaire", env_config={"rules": rules.to_dict(), "move_cost": 5e-4})
        .env_runners(num_env_runners=args.runners, num_envs_per_env_runner=16)
        .rl_module(rl_module_spec=RLModuleSpec(GraphModule))
        .training(train_batch_size_per_learner=2048 * max(1, args.runners), minibatch_size=128)
        .training(num_epochs=1, lr=2e-3, gamma=0.999, lambda_=0.9, clip_param=0.2)
        .training(entropy_coeff=0.01, vf_loss_coeff=4.0, grad_clip=1.0, use_kl_loss=False)
        .debugging(seed=0)
        .build_algo()
    )
    for iteration in range(1, args.iterations + 1):
        played = algorithm.train()["env_runners"]
        print(f"iteration {iteration}: mean return {played.get('episode_return_mean', np.nan):.3f}")
    if args.out:
        algorithm.save_to_path(args.out.resolve())
    report = evaluate(rules, algorithm.get_module().policy, "10000:10200", observation="graph")
    print(f"won {report.wins} of {report.games}, with {report.illegal_actions} illegal actions")
    algorithm.stop()


if __name__ == "__main__":
    main()

"""Masked PPO in one file, in the manner of CleanRL, on the graph observation.

    python examples/cleanrl_ppo.py
    python examples/cleanrl_ppo.py --env solitaire_env:MiniFortress-v0

It needs torch, and no Stable-Baselines3. To try a network of your own, replace `CardGraphNet` with
any module that turns observations and masks into logits and values.
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents import evaluate
from solitaire_agents.networks import CardGraphNet, Soap, likeliest_actions

ENVS, HORIZON, MINIBATCHES = 128, 16, 16
LEARNING_RATE, GAMMA, LAMBDA, CLIP = 3e-3, 0.999, 0.9, 0.2
VALUE_WEIGHT, ENTROPY_BONUS, MOVE_COST = 4.0, 0.01, 5e-4


def tensors(observations: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {key: torch.from_numpy(array) for key, array in observations.items()}


def train(envs: gym.vector.VectorEnv, steps: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    net = CardGraphNet(width=32, rounds=3)
    optimizer = Soap(net.parameters())
    observations = {
        key: torch.zeros(HORIZON, *box.shape, dtype=torch.uint8)
        for key, box in envs.observation_space.items()
    }
    masks = torch.zeros(HORIZON, ENVS, envs.single_action_space.n, dtype=torch.bool)
    actions = torch.zeros(HORIZON, ENVS, dtype=torch.long)
    log_probs, rewards, ongoing, advantages = torch.zeros(4, HORIZON, ENVS)
    values = torch.zeros(HORIZON + 1, ENVS)

    observation, info = envs.reset(seed=seed)
    updates, wins = max(1, steps // (HORIZON * ENVS)), []
    for update in range(1, updates + 1):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, 1.5 * (1 - (update - 1) / updates))
        with torch.no_grad():
            for t in range(HORIZON + 1):
                seen, mask = tensors(observation), torch.from_numpy(info["action_mask"])
                logits, values[t] = net(seen, mask)
                if t == HORIZON:
                    break
                for key, stored in observations.items():
                    stored[t] = seen[key]
                masks[t], actions[t] = mask, logits.softmax(-1).multinomial(1).squeeze(-1)
                log_probs[t] = logits.log_softmax(-1)[torch.arange(ENVS), actions[t]]
                observation, reward, terminated, truncated, info = envs.step(actions[t].numpy())
                done = terminated | truncated
                rewards[t], ongoing[t] = torch.from_numpy(reward), torch.from_numpy(~done)
                if done.any():
                    wins += info["final_info"]["is_success"][done].tolist()
                # A game cut off by the step limit was still worth something where it stood.
                for row in np.flatnonzero(truncated & ~terminated):
                    last = tensors(
                        {key: array[None] for key, array in info["final_obs"][row].items()}
                    )
                    rewards[t, row] += GAMMA * net(last, last["moves"][..., 3] > 0)[1].item()

        gae = torch.zeros(ENVS)
        for t in reversed(range(HORIZON)):
            delta = rewards[t] + GAMMA * ongoing[t] * values[t + 1] - values[t]
            advantages[t] = gae = delta + GAMMA * LAMBDA * ongoing[t] * gae
        returns = advantages + values[:-1]

        for batch in torch.randperm(HORIZON * ENVS).chunk(MINIBATCHES):
            at = batch // ENVS, batch % ENVS
            logits, value = net(
                {key: stored[at] for key, stored in observations.items()}, masks[at]
            )
            logits = logits.log_softmax(-1)
            ratio = (logits[torch.arange(len(batch)), actions[at]] - log_probs[at]).exp()
            entropy = -(logits.softmax(-1) * logits).sum(-1)
            mb_advantages = (advantages[at] - advantages[at].mean()) / (advantages[at].std() + 1e-8)
            clipped = torch.min(
                ratio * mb_advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * mb_advantages
            )
            loss = VALUE_WEIGHT * (value - returns[at]) ** 2 - clipped - ENTROPY_BONUS * entropy
            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            optimizer.step()

        if update % 10 == 0 and wins:
            print(f"{update * HORIZON * ENVS:>9,} steps: won {np.mean(wins):.1%} of {len(wins)}")
            wins.clear()
    return net


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Masked PPO in one file.")
    parser.add_argument("--env", default="solitaire_env:FortressOfMercy-v0")
    parser.add_argument("--steps", type=int, default=250_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)

    torch.set_num_threads(1)  # the network is too small to gain from more
    envs = gym.make_vec(
        args.env,
        ENVS,
        observation="graph",
        move_cost=MOVE_COST,  # without it, shuffling cards to and fro is free
        autoreset_mode="SameStep",  # so that no step is spent on a reset
    )
    net = train(envs, args.steps, args.seed)

    @torch.no_grad()
    def policy(observations: dict[str, np.ndarray], masks: np.ndarray) -> np.ndarray:
        seen = tensors(observations)
        return likeliest_actions(net(seen, torch.from_numpy(masks))[0], seen).numpy()

    report = evaluate(envs.unwrapped.rules, policy, deals="10000:11000", observation="graph")
    print(f"won {report.wins} of {report.games}, with {report.illegal_actions} illegal actions")


if __name__ == "__main__":
    main()

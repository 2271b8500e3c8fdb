"""Masked PPO in one file, in the manner of CleanRL, on the native vector env.

    python examples/cleanrl_ppo.py --head-start 20 --steps 200000

It needs torch. A plain MLP learns the full games slowly, so the default is an easier one.
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents import evaluate

ENVS, HORIZON, EPOCHS, MINIBATCHES = 128, 16, 3, 4
LEARNING_RATE, GAMMA, LAMBDA, CLIP, ENTROPY_BONUS = 2e-3, 0.99, 0.9, 0.2, 0.01


class Agent(nn.Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU())
        self.actor, self.critic = nn.Linear(64, actions), nn.Linear(64, 1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of each action, and the value."""
        hidden = self.body(observations)
        logits = self.actor(hidden).masked_fill(masks == 0, -1e9)
        return logits.log_softmax(-1), self.critic(hidden).squeeze(-1)

    @torch.no_grad()
    def policy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The likeliest actions, in the form that `evaluate` takes."""
        return self(torch.tensor(observations), torch.tensor(masks))[0].argmax(-1).numpy()


def train(envs: gym.vector.VectorEnv, steps: int, seed: int) -> Agent:
    torch.manual_seed(seed)
    inputs, choices = envs.single_observation_space.shape[0], envs.single_action_space.n
    agent = Agent(inputs, choices)
    optimizer = torch.optim.Adam(agent.parameters(), LEARNING_RATE, eps=1e-5)
    observations = torch.zeros(HORIZON, ENVS, inputs)
    masks = torch.zeros(HORIZON, ENVS, choices, dtype=torch.int8)
    actions = torch.zeros(HORIZON, ENVS, dtype=torch.long)
    log_probs, rewards, ongoing, advantages = torch.zeros(4, HORIZON, ENVS)
    values = torch.zeros(HORIZON + 1, ENVS)

    observation, info = envs.reset(seed=seed)
    updates, wins = max(1, steps // (HORIZON * ENVS)), []
    for update in range(1, updates + 1):
        with torch.no_grad():
            for t in range(HORIZON + 1):
                seen, mask = torch.from_numpy(observation), torch.from_numpy(info["action_mask"])
                logits, values[t] = agent(seen, mask)
                if t == HORIZON:
                    break
                observations[t], masks[t] = seen, mask
                actions[t] = logits.softmax(-1).multinomial(1).squeeze(-1)
                log_probs[t] = logits[torch.arange(ENVS), actions[t]]
                observation, reward, terminated, truncated, info = envs.step(actions[t].numpy())
                done = terminated | truncated
                rewards[t], ongoing[t] = torch.from_numpy(reward), torch.from_numpy(~done)
                if done.any():
                    wins += info["final_info"]["is_success"][done].tolist()
                # A game cut off by the step limit was still worth something where it stood.
                for row in np.flatnonzero(truncated & ~terminated):
                    last = agent.body(torch.from_numpy(info["final_obs"][row]))
                    rewards[t, row] += GAMMA * agent.critic(last).item()

        advantage = torch.zeros(ENVS)
        for t in reversed(range(HORIZON)):
            surprise = rewards[t] + GAMMA * ongoing[t] * values[t + 1] - values[t]
            advantages[t] = advantage = surprise + GAMMA * LAMBDA * ongoing[t] * advantage
        returns = advantages + values[:-1]

        for _ in range(EPOCHS):
            for batch in torch.randperm(HORIZON * ENVS).chunk(MINIBATCHES):
                at = batch // ENVS, batch % ENVS
                logits, value = agent(observations[at], masks[at])
                ratio = (logits[torch.arange(len(batch)), actions[at]] - log_probs[at]).exp()
                entropy = -(logits.softmax(-1) * logits).sum(-1)
                gain = (advantages[at] - advantages[at].mean()) / (advantages[at].std() + 1e-8)
                clipped = torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain)
                loss = 0.5 * (value - returns[at]) ** 2 - clipped - ENTROPY_BONUS * entropy
                optimizer.zero_grad()
                loss.mean().backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()

        if update % 10 == 0 and wins:
            print(f"{update * HORIZON * ENVS:>9,} steps: won {np.mean(wins):.1%} of {len(wins)}")
            wins.clear()
    return agent


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Masked PPO in one file.")
    parser.add_argument("--env", default="solitaire_env:FortressOfMercy-v0")
    parser.add_argument("--head-start", type=int, default=20, help="cards that begin at home")
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)

    # With same-step autoreset, every step is a real move: none is spent on a reset.
    envs = gym.make_vec(
        args.env, ENVS, rules={"head_start": args.head_start}, autoreset_mode="SameStep"
    )
    agent = train(envs, args.steps, args.seed)
    report = evaluate(envs.unwrapped.rules, agent.policy, deals="10000:10200")
    print(f"won {report.wins} of {report.games}, with {report.illegal_actions} illegal actions")


if __name__ == "__main__":
    main()

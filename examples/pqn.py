"""PQN (Gallici et al., 2024, arXiv:2407.04811): Q(lambda) on many games at once, with no replay
buffer and no target network. It shows a whole algorithm on the contract of docs/own-algorithm.md.

    solitaire train mini-fortress --algorithm examples/pqn.py:PQN --steps 200000 --out runs/pqn
    solitaire evaluate mini-fortress --agent runs/pqn --agent greedy
"""

from typing import Any

import numpy as np
import torch

from solitaire_agents.algorithms import Algorithm
from solitaire_agents.networks import gate_mercis


class PQN(Algorithm):
    q_values = True  # so the network is played by its largest output

    class Hyperparameters(Algorithm.Hyperparameters):
        envs = 128
        learning_rate = 3e-3
        rollout = 16  # steps of each game between updates
        batch = 256
        gamma = 0.999
        q_lambda = 0.8
        first_epsilon = 0.3  # the share of random moves, which falls over the first half of the run
        last_epsilon = 0.02
        advantage_scale = 0.1

    def q(self, observations: Any, masks: Any) -> torch.Tensor:
        """A dueling head: the value is the best move's Q, and the logits rank the other moves."""
        logits, values = self.forward(observations, masks)
        advantages = logits - logits.amax(1, keepdim=True)
        return values[:, None] + self.hyperparameters.advantage_scale * advantages

    def random_actions(self, masks: torch.Tensor) -> torch.Tensor:
        """All the mercis together count as one move, or exploring would soon waste the merci."""
        zeros = torch.zeros_like(masks, dtype=torch.float32)
        logits = gate_mercis(zeros, zeros[:, 0], masks, self.env.rules)
        return (logits.exp() * masks).multinomial(1)[:, 0]

    @torch.no_grad()
    def play(self, epsilon: float) -> list[dict[str, Any]]:
        """A rollout of epsilon-greedy steps, each with its Q(lambda) target."""
        env, settings, steps = self.env, self.hyperparameters, []
        for _ in range(min(settings.rollout, env.steps_left)):
            step = {"observations": env.observations, "masks": env.masks}
            best, greedy = self.q(**step).cpu().max(1)
            explores = torch.rand(env.num_envs) < epsilon
            actions = torch.where(explores, self.random_actions(torch.tensor(env.masks)), greedy)
            _, rewards, terminated, truncated, _ = env.step(actions)
            step |= {"actions": actions.numpy(), "best": best.numpy(), "rewards": rewards}
            steps.append(step | {"terminated": terminated, "truncated": truncated})

        target = next_best = self.q(env.observations, env.masks).amax(1).cpu().numpy()
        for step in reversed(steps):
            future = settings.q_lambda * target + (1 - settings.q_lambda) * next_best
            target = step["rewards"] + settings.gamma * future * ~step["terminated"]
            # A game that met the step limit was not lost, so its own estimate stands for the rest.
            step["targets"] = target = np.where(step["truncated"], step["best"], target)
            next_best = step["best"]
        return steps

    def learn(self) -> dict[str, float]:
        settings, losses = self.hyperparameters, []
        epsilon = max(settings.last_epsilon, settings.first_epsilon * (1 - 2 * self.progress))
        steps = self.play(epsilon)
        order = self.rng.permutation(len(steps) * self.env.num_envs)
        for rows in np.array_split(order, max(1, len(order) // settings.batch)):
            batch = minibatch(steps, rows, self.device)
            q = self.q(batch["observations"], batch["masks"]).gather(1, batch["actions"][:, None])
            self.update(loss := (q[:, 0] - batch["targets"]).square().mean())
            losses.append(loss.item())
        return {"q_loss": float(np.mean(losses)), "epsilon": epsilon}


def minibatch(steps: list[Any], rows: np.ndarray, device: torch.device) -> Any:
    """Some rows of all the steps' arrays, as tensors."""
    if isinstance(steps[0], dict):
        return {key: minibatch([step[key] for step in steps], rows, device) for key in steps[0]}
    return torch.tensor(np.concatenate(steps)[rows], device=device)

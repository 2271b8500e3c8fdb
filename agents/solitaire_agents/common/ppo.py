"""PPO (Schulman et al., 2017): play a rollout, estimate its advantages, and learn from it.

Two settings save calls of the network. `play_out` ends most games once the critic is sure of them,
and `sample_share` learns from the steps that teach most. At 1 and 1 this is plain PPO.
"""

import abc
import collections
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from solitaire_env import Rules

from .recipe import PPORecipe
from .trainer import Setup, Trainer, TrainStats
from .vec_env import SolitaireVecEnv

Array = NDArray[Any]
_CLIP = 0.2
_LEAST_PRIORITY = 0.05  # of the mean, so that every step can be drawn and no weight is huge


class Rollout(NamedTuple):
    """The steps of all the games, with one row a step."""

    observations: Any
    masks: Array
    actions: Array
    log_probs: Array
    values: Array
    advantages: Array
    #: False for the last step of a game that was cut short. Only its value is used.
    is_known: Array


class Evaluation(NamedTuple):
    """What the network now makes of some steps. Each tensor has a number for each step."""

    log_probs: Tensor  # of the actions that were played
    entropies: Tensor
    values: Tensor
    auxiliary_losses: Mapping[str, Tensor] = {}


class AuxiliaryLoss(NamedTuple):
    """A term to add to PPO's loss."""

    weight: float
    #: From a minibatch's observations, masks and log probabilities, to a loss for each step.
    function: Callable[[Any, Tensor, Tensor], Tensor]


class PPOTrainer(Trainer):
    """A subclass makes the network and its optimizer, and says how to call the network."""

    max_grad_norm = 0.5
    auxiliary_losses: Mapping[str, AuxiliaryLoss] = {}
    #: False where a teacher plays some of the moves, which would bias the policy gradient.
    on_policy = True

    def __init__(self, setup: Setup, observation: str) -> None:
        self.recipe, self.device, self._group = setup.recipe, setup.device, setup.group
        self._sizes = self.recipe.for_workers(setup.group.size)
        self._rng = np.random.default_rng(setup.seed)
        self._games = new_env(
            setup.rules, self._sizes, observation=observation, deals=setup.deals, seed=setup.seed
        )
        self._env = self.wrap(self._games, setup)
        self._seen: Any = self._env.reset()
        self._plays_out = np.ones(self._sizes.envs, bool)
        self._has_finished = np.zeros(self._sizes.envs, bool)

    def wrap(self, env: SolitaireVecEnv, setup: Setup) -> VecEnv:
        """The env as the network sees it."""
        return env

    @abc.abstractmethod
    def act(self, observations: Any, masks: Array) -> tuple[Tensor, Tensor, Tensor]:
        """A sampled action for each game, the game's value, and the action's log probability."""

    @abc.abstractmethod
    def evaluate(self, rollout: Rollout, rows: Array) -> Evaluation:
        """Call the network on some steps of the latest rollout, with gradients."""

    def learn(self) -> TrainStats:
        self.network.eval()
        with torch.no_grad():
            rollout, stats = self._play()
        self.network.train()
        stats.losses = self._update(rollout)
        self._group.copy_from_first(self.network.buffers())  # such as BatchNorm's statistics
        total = TrainStats()
        for each in self._group.all_gather(stats)[::-1]:  # rank 0's losses are the ones logged
            total.add(each)
        return total

    def _play(self) -> tuple[Rollout, TrainStats]:
        recipe, games, stats, steps = self.recipe, self._games, TrainStats(), []
        for _ in range(recipe.rollout):
            seen, masks = self._seen, games.action_masks()
            actions, values, log_probs = (_flat(each) for each in self.act(seen, masks))
            is_decided = ~self._plays_out & (values > recipe.decided_at * games._reward_left())
            games._cut_short(is_decided)
            self._seen, rewards, done, infos = self._env.step(actions)
            is_known = ~is_decided
            for row in np.flatnonzero(done).tolist():
                is_known[row] &= not infos[row]["TimeLimit.truncated"]
                if "episode" in infos[row]:  # value shaping also ends an episode at each draw
                    self._end_game(row, infos[row], stats)
            steps.append((seen, masks, actions, log_probs, values, is_known, rewards, done))

        # Generalised advantage estimation. Where a game was cut short, the last step has no
        # advantage, so the one before it bootstraps from the critic.
        next_values = _flat(self.act(self._seen, games.action_masks())[1])
        advantages = [np.zeros_like(next_values)]
        for *_, values, is_known, rewards, done in reversed(steps):
            future = recipe.gamma * (next_values + recipe.gae_lambda * advantages[0]) * ~done
            advantages.insert(0, (rewards + future - values) * is_known)
            next_values = values

        stats.steps = recipe.rollout * games.num_envs
        stats.only_quick_games = bool(self._has_finished.mean() < 0.9)
        *columns, is_known = map(_joined, list(zip(*steps, strict=True))[:6])
        return Rollout._make([*columns, _joined(advantages[:-1]), is_known]), stats

    def _end_game(self, row: int, info: Mapping[str, Any], stats: TrainStats) -> None:
        # Games that could have been cut short and were not are mostly losses. So the win rate is
        # that of the games which were chosen, before they began, to be played out.
        if self._plays_out[row]:
            stats.add(TrainStats(games=1, wins=info["is_success"], cards_home=info["cards_home"]))
        else:
            stats.add(TrainStats(games=1, unscored=1))
        self._has_finished[row] = True
        self._plays_out[row] = self._rng.random() < self.recipe.play_out

    def _update(self, rollout: Rollout) -> dict[str, float]:
        """Take a gradient step on each minibatch, and give the mean of each loss."""
        recipe, logged = self.recipe, collections.defaultdict(list)
        parameters: list[Tensor] = [p for p in self.network.parameters() if p.requires_grad]
        coefficients = {
            "policy_gradient_loss": float(self.on_policy),
            "entropy_loss": recipe.entropy * self.on_policy,
            "value_loss": recipe.value_weight,
            **{name: loss.weight for name, loss in self.auxiliary_losses.items()},
        }
        returns = rollout.values + rollout.advantages
        for _ in range(recipe.epochs):
            chosen, importance = sample_steps(rollout.advantages, recipe.sample_share, self._rng)
            for rows in np.array_split(chosen, max(1, round(len(chosen) / self._sizes.batch))):
                columns = (importance * rollout.is_known, rollout.advantages, rollout.log_probs)
                weights, advantages, old_log_probs, targets = (
                    torch.as_tensor(column[rows], dtype=torch.float32, device=self.device)
                    for column in (*columns, returns)
                )
                weights /= weights.sum().clamp_min(1)
                advantages -= weights @ advantages
                advantages /= (weights @ advantages.square()).sqrt() + 1e-8

                now = self.evaluate(rollout, rows)
                log_ratio = now.log_probs - old_log_probs
                ratio = log_ratio.exp()
                clipped = ratio.clamp(1 - _CLIP, 1 + _CLIP)
                terms = {
                    "policy_gradient_loss": -torch.min(ratio * advantages, clipped * advantages),
                    "entropy_loss": -now.entropies,
                    "value_loss": (now.values - targets).square(),
                    **now.auxiliary_losses,
                }
                terms["loss"] = torch.stack([c * terms[n] for n, c in coefficients.items()]).sum(0)

                self.optimizer.zero_grad()
                (weights @ terms["loss"]).backward()
                self._group.average_gradients(parameters)
                torch.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
                self.optimizer.step()

                terms |= {"approx_kl": ratio - 1 - log_ratio, "clip_fraction": ratio != clipped}
                for name, term in terms.items():
                    logged[name].append(weights @ term.detach().float())
        means = {name: torch.stack(each).mean().item() for name, each in logged.items()}
        return means | {"explained_variance": explained_variance(rollout.values, returns)}


def sample_steps(advantages: Array, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """A share of the steps in a random order, drawn by |advantage|; and every step's weight.

    The weight is the inverse of the chance of being drawn, so that a weighted sum over the sample
    is an unbiased estimate of the sum over all the steps (Horvitz and Thompson, 1952).
    """
    order, count = rng.permutation(len(advantages)), max(2, round(share * len(advantages)))
    if count >= len(advantages):
        return order, np.ones(len(advantages))
    sizes = np.nan_to_num(np.abs(advantages)).astype(float)
    priorities = sizes + _LEAST_PRIORITY * sizes.mean() + 1e-12
    # No chance can exceed 1. The k largest get 1, and the rest share the other `count - k` draws.
    rest = np.sort(priorities).cumsum()[::-1][:count]
    chances = np.minimum(1, priorities * np.max((count - np.arange(count)) / rest))
    # Systematic sampling: `count` points, 1 apart, on the chances laid end to end.
    places = np.searchsorted(chances[order].cumsum()[:-1], rng.random() + np.arange(count))
    return order[places], 1 / chances


def new_env(rules: Rules, recipe: PPORecipe, **options: Any) -> SolitaireVecEnv:
    """The games that a recipe trains on. `options` are the env's."""
    return SolitaireVecEnv(
        rules,
        recipe.envs,
        reward=recipe.reward,
        reward_scale=recipe.reward_scale,
        move_cost=recipe.move_cost,
        **{"observation": recipe.observation, **options},
    )


def entropy_of(log_probs: Tensor) -> Tensor:
    """Each row's entropy. The bound spares `exp` its slow path for the masked actions."""
    bounded = log_probs.clamp_min(-30)
    return -(bounded.exp() * bounded).sum(1)


def sample_actions(log_probs: Tensor) -> Tensor:
    """An action for each row, from one random number, where `multinomial` draws one an action."""
    totals = log_probs.detach().softmax(1).cumsum(1)
    drawn = (1 - torch.rand_like(totals[:, -1:])) * totals[:, -1:]
    return torch.searchsorted(totals, drawn)[:, 0]


def _flat(tensor: Tensor) -> Array:
    return tensor.flatten().cpu().numpy()


def _joined(parts: Any) -> Any:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)

"""PPO (Schulman et al., 2017): play a rollout, estimate its advantages, and learn from it.

Two settings save calls of the network. `play_out` ends most games once the critic is sure of them,
and `sample_share` learns from the steps that teach most. At 1 and 1 this is plain PPO.
"""

import collections
import copy
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_env import Rules, SolitaireError
from solitaire_env.encodings.kind import take

from ..networks.calling import described, to_array, to_tensors
from .base import Algorithm
from .env import TrainingEnv
from .hyperparameters import Positive, PositiveShare, Share, Size, Weight, between
from .teachers import Teachers, TeachingHyperparameters

Array = NDArray[Any]
_LEAST_PRIORITY = 0.05  # of the mean, so that every step can be drawn and no weight is huge
_LONGEST_ROLLOUT = 1 << 20  # steps, of about 5 KB each
_SMALLEST_PART = 64  # of a minibatch. With fewer steps, a worker's time goes on overheads.


class Transition(NamedTuple):
    """One step of every game, with a row for each game."""

    #: Before the step, as the network reads them.
    observations: Any
    #: The actions that the policy chose.
    actions: Array
    #: The env's, multiplied by `reward_scale`.
    rewards: Array
    #: After the step. A game that has ended shows its next deal.
    next_observations: Any
    #: Whether the step won or lost its game.
    terminated: Array
    #: Whether the step won its game.
    won: Array


class Rollout(NamedTuple):
    """Arrays of shape (steps, games), in the order in which they were played."""

    #: What `PPO.rewards` gave.
    rewards: Array
    #: The critic's value before each step. A further row has its value after the last.
    values: Array
    #: Whether the step ended its game.
    done: Array
    #: False where the game was truncated. Only the value of such a step is used.
    loss_mask: Array


class Minibatch(NamedTuple):
    """Tensors with a row for each step that one gradient step learns from."""

    #: As the network reads them.
    observations: Any
    #: True for each action that was allowed.
    masks: Tensor
    #: The actions that were played.
    actions: Tensor
    #: Their log probabilities when they were played.
    log_probs: Tensor
    #: With a mean of 0 and a standard deviation of 1.
    advantages: Tensor
    #: The critic's targets.
    returns: Tensor
    #: How much each step counts in the mean of a loss. They add up to 1.
    weights: Tensor
    #: What the teachers noted of each step, if there are any.
    labels: dict[str, Tensor]


class PPO(Algorithm):
    """The algorithm of `--policy graph`, `moves` and `mlp`. Override a method to change it."""

    class Hyperparameters(TeachingHyperparameters):
        """docs/training.md explains them."""

        rollout: Annotated[int, between(2, 4096)] = 32
        batch: Size = 1024
        epochs: Annotated[int, between(1, 10_000)] = 2
        gamma: Share = 0.999
        gae_lambda: Share = 0.9
        clip_range: Positive = 0.2
        entropy: Weight = 0.003
        value_weight: Weight = 0.5
        play_out: PositiveShare = 1.0
        decided_at: Positive = 0.6
        sample_share: PositiveShare = 1.0

        def for_workers(self, workers: int) -> Self:
            """Two workers each take a whole minibatch, and more divide those two among them.

            A larger minibatch learns less from a step, so it grows further only when the parts
            would be tiny. The learning rate follows the square root of its size.
            """
            parts = max(1, min(workers // 2, self.batch // _SMALLEST_PART, self.envs // 2))
            each = copy.copy(self)
            each.envs, each.batch = self.envs // parts, self.batch // parts
            each.learning_rate *= (workers / parts) ** 0.5
            return each

    @classmethod
    def configure(cls, rules: Rules, defaults: dict[str, Any], changes: dict[str, Any]) -> Any:
        """The run's hyperparameters, if they go together."""
        if changes.get("teacher"):  # its labels cost more than the network's calls, so use them all
            defaults = defaults | {"play_out": 1, "sample_share": 1}
        has_own_rewards = cls.rewards is not PPO.rewards
        if has_own_rewards:
            defaults = defaults | {"play_out": 1}
        chosen = super().configure(rules, defaults, changes)
        if chosen.envs * chosen.rollout > _LONGEST_ROLLOUT:
            raise SolitaireError(
                f"envs times rollout may be at most {_LONGEST_ROLLOUT:,}, to fit in memory, "
                f"not {chosen.envs * chosen.rollout:,}"
            )
        chosen.load_teachers(rules)
        if (chosen.coach or has_own_rewards) and chosen.play_out < 1:
            raise SolitaireError(
                "with a coach or rewards of your own, the critic cannot tell when a game is as "
                "good as won, so play_out must be 1"
            )
        return chosen

    def __init__(self, network: nn.Module, env: TrainingEnv, hyperparameters: Any) -> None:
        super().__init__(network, env, hyperparameters)
        env.play_out = hyperparameters.play_out
        self._teachers = Teachers(env, hyperparameters, self.rng)
        self.is_taught |= bool(self._teachers.loss_weights or hyperparameters.coach)

    def learn(self) -> dict[str, float]:
        """Play a rollout, and take a gradient step on each minibatch of it."""
        settings, logged = self.hyperparameters, collections.defaultdict(list)
        played, rollout = self._play(min(settings.rollout, self.env.steps_left or 1))
        advantages = self._checked("advantages", self.advantages(rollout), rollout.done).ravel()
        returns = rollout.values[:-1].ravel() + advantages
        played |= {"advantages": advantages, "returns": returns}
        for _ in range(settings.epochs):
            chosen, importance = sample_steps(advantages, settings.sample_share, self.rng)
            played["weights"] = importance * rollout.loss_mask.ravel()
            for rows in np.array_split(chosen, max(1, round(len(chosen) / settings.batch))):
                for name, mean in self._learn_from(self._minibatch(take(played, rows))).items():
                    logged[name].append(mean)
        means = {name: torch.stack(each).mean().item() for name, each in logged.items()}
        return means | {"explained_variance": 1 - advantages.var() / (returns.var() + 1e-12)}

    def rewards(self, step: Transition) -> Array:
        """What each game earns by a step. Overriding it turns off `play_out`."""
        return step.rewards

    def advantages(self, rollout: Rollout) -> Array:
        """Generalised advantage estimates. The critic's targets are these plus its values."""
        gamma, gae_lambda = self.hyperparameters.gamma, self.hyperparameters.gae_lambda
        rewards, values, done, loss_mask = rollout
        advantages = np.zeros_like(values)
        for t in reversed(range(len(rewards))):
            future = gamma * (values[t + 1] + gae_lambda * advantages[t + 1]) * ~done[t]
            advantages[t] = (rewards[t] + future - values[t]) * loss_mask[t]
        return advantages[:-1]

    def policy_loss(self, ratios: Tensor, advantages: Tensor) -> Tensor:
        """The clipped surrogate loss of each step, given its ratio of new to old probability."""
        clip = self.hyperparameters.clip_range
        return -torch.min(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)

    def losses(self, batch: Minibatch, log_probs: Tensor, values: Tensor) -> dict[str, Tensor]:
        """Each term of the loss by name, with a number for each step.

        `log_probs`, of every action, and `values` are what the network now gives for the batch.
        `entropy` and `value_weight` then weight their terms, and a new term counts once.
        """
        return {
            "policy_gradient_loss": self.policy_loss(_ratios(batch, log_probs), batch.advantages),
            "entropy_loss": -entropy_of(log_probs),
            "value_loss": (values - batch.returns).square(),
            **self._teachers.losses(batch.labels, batch.masks, log_probs),
        }

    @torch.no_grad()
    def _play(self, length: int) -> tuple[dict[str, Any], Rollout]:
        """What the losses need, with a row for each step of each game; and the rewards."""
        env, played, outcomes = self.env, [], []
        for _ in range(length):
            seen = {"observations": env.observations, "masks": env.masks}
            logits, estimates = self.forward(**seen)
            log_probs = logits.log_softmax(1)
            if (log_probs[:, 0] + estimates).isnan().any():  # one NaN logit spoils its whole row
                name = type(self.network).__name__
                raise SolitaireError(f"{name} returned NaN in a training game")
            drawn = sample_actions(log_probs)
            actions, values = to_array(drawn), to_array(estimates)
            seen |= {"actions": actions, "log_probs": to_array(_of_actions(log_probs, drawn))}
            played.append(seen | {"labels": self._teachers.labels()})

            is_cut = env.cut_short(values > self.hyperparameters.decided_at * env.reward_left())
            rewards, terminated, truncated = self._teachers.step(actions)
            before, after = seen["observations"], env.observations
            step = Transition(before, actions, rewards, after, terminated, env.won)
            rewards = self._checked("rewards", self.rewards(step), actions)
            loss_mask = ~is_cut & (terminated | ~truncated)
            outcomes.append((rewards, values, terminated | truncated, loss_mask))
        rewards, values, done, loss_mask = map(np.stack, zip(*outcomes, strict=True))
        last_values = to_array(self.forward(env.observations, env.masks)[1])
        return _joined(played), Rollout(rewards, np.vstack([values, last_values]), done, loss_mask)

    def _minibatch(self, steps: dict[str, Any]) -> Minibatch:
        numbers = {name: steps[name].astype("f4") for name in ("advantages", "returns", "weights")}
        batch = Minibatch(**to_tensors(steps | numbers, self.device))
        weights = batch.weights / batch.weights.sum().clamp_min(1)
        centred = batch.advantages - weights @ batch.advantages
        deviation = (weights @ centred.square()).sqrt()
        return batch._replace(weights=weights, advantages=centred / (deviation + 1e-8))

    def _learn_from(self, batch: Minibatch) -> dict[str, Tensor]:
        """Take one gradient step, and give the mean of each number that is logged."""
        logits, values = self.forward(batch.observations, batch.masks)
        log_probs = logits.log_softmax(1)
        terms = self.losses(batch, log_probs, values)
        if not isinstance(terms, dict):
            raise SolitaireError(f"losses must return a dict of terms, not {described(terms)}")
        terms = {name: self._checked(name, term, values) for name, term in terms.items()}
        # Where a teacher plays some of the moves, the policy gradient would be biased.
        on_policy = float(not self.hyperparameters.teacher)
        weights = self._teachers.loss_weights | {
            "policy_gradient_loss": on_policy,
            "entropy_loss": self.hyperparameters.entropy * on_policy,
            "value_loss": self.hyperparameters.value_weight,
        }
        weighted = [weights.get(name, 1) * term for name, term in terms.items()]
        loss = torch.stack(weighted).sum(0)
        self.update(batch.weights @ loss)

        ratios = _ratios(batch, log_probs.detach())
        terms |= {
            "loss": loss,
            "approx_kl": ratios - 1 - ratios.clamp_min(1e-30).log(),
            "clip_fraction": (ratios - 1).abs() > self.hyperparameters.clip_range,
        }
        return {name: batch.weights @ term.detach().float() for name, term in terms.items()}

    def _checked(self, name: str, given: Any, like: Any) -> Any:
        """What a subclass returned. Another shape would broadcast into a wrong result."""
        if not isinstance(given, type(like)) or given.shape != like.shape:
            raise SolitaireError(
                f"{type(self).__name__} gave {described(given)} as its {name}. That must be "
                f"{described(like)}, with a number for each step"
            )
        return given


def _of_actions(log_probs: Tensor, actions: Tensor) -> Tensor:
    return log_probs.gather(1, actions[:, None])[:, 0]


def _ratios(batch: Minibatch, log_probs: Tensor) -> Tensor:
    return (_of_actions(log_probs, batch.actions) - batch.log_probs).exp()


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


def entropy_of(log_probs: Tensor) -> Tensor:
    """Each row's entropy. The bound spares `exp` its slow path for the masked actions."""
    bounded = log_probs.clamp_min(-30)
    return -(bounded.exp() * bounded).sum(1)


def sample_actions(log_probs: Tensor) -> Tensor:
    """An action for each row, from one random number, where `multinomial` draws one an action."""
    totals = log_probs.detach().softmax(1).cumsum(1)
    drawn = (1 - torch.rand_like(totals[:, -1:])) * totals[:, -1:]
    return torch.searchsorted(totals, drawn)[:, 0]


def _joined(parts: Any) -> Any:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)

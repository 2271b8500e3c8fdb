"""Recipes: the hyperparameters of a way to train, and the trainer that follows them.

Nothing here imports torch, so options are checked, and listed by `--help`, without it. The defaults
were chosen on validation deals, and docs/training.md explains them.
"""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, get_type_hints

from solitaire_env import Rules, SolitaireError
from solitaire_env.support.checks import brief, finite_number, one_of, whole_number

if TYPE_CHECKING:
    from .trainer import Trainer

Check = Callable[[str, Any], Any]

_LONGEST_ROLLOUT = 1 << 20  # steps, of about 5 KB each
_SMALLEST_PART = 64  # of a minibatch. With fewer steps, a worker's time goes on overheads.


def between(low: int, high: int) -> Check:
    """The check of a whole number."""
    return lambda name, value: whole_number(name, value, low, high)


def _number(name: str, value: Any, *, positive: bool = False, share: bool = False) -> float:
    number = finite_number(name, value, positive=positive)
    if number < 0 or (share and number > 1):
        span = "from 0 to 1" if share else "at least 0"
        raise SolitaireError(f"{name} must be {span}, not {value}")
    return number


def _two_widths(name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise SolitaireError(f"{name} must be two widths such as 64,32, not {brief(value)}")
    return tuple(whole_number("a layer's width", each, 1, 4096) for each in value)


def choice(*names: str) -> Check:
    """The check of a name, in any letter case."""
    return lambda name, value: one_of(name, str(value).lower(), names)


# The type of a hyperparameter carries the function that checks it.
Size = Annotated[int, between(2, 10**7)]
Width = Annotated[int, between(2, 100_000)]
TwoWidths = Annotated[tuple[int, int], _two_widths]
Share = Annotated[float, functools.partial(_number, share=True)]
PositiveShare = Annotated[float, functools.partial(_number, positive=True, share=True)]
Positive = Annotated[float, functools.partial(_number, positive=True)]
_PLAIN: dict[type, Check] = {float: _number, int: between(1, 10**7), str: lambda _, text: str(text)}


@dataclasses.dataclass(frozen=True)
class Recipe(abc.ABC):
    """Hyperparameters. Each field is a name that `--set` takes."""

    #: What `--help` says of it.
    summary: ClassVar[str] = ""
    #: The defaults that differ in a game with a stock, where games are longer and noisier.
    with_stock: ClassVar[Mapping[str, Any]] = {}
    #: The fields that set the network's shape, which stored weights fix.
    shape: ClassVar[tuple[str, ...]] = ()

    learning_rate: float = 1e-3

    @abc.abstractmethod
    def trainer(self) -> "type[Trainer]":
        """The class that follows this recipe. Import it inside the method, as it needs torch."""

    @classmethod
    def for_rules(cls, rules: Rules) -> Self:
        """The defaults for a game."""
        return cls().changed(cls.with_stock if rules.stock_size else {})

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some hyperparameters changed, each checked."""
        types, checked = get_type_hints(type(self), include_extras=True), {}
        for name, value in changes.items():
            kind = types[one_of("each hyperparameter", name, vars(self))]
            check = _PLAIN.get(kind) or kind.__metadata__[0]
            checked[name] = check(name, value)
        return dataclasses.replace(self, **checked)

    def check(self, rules: Rules) -> None:  # noqa: B027
        """Refuse rules that this recipe cannot learn."""

    @property
    def teacher_name(self) -> str:
        """The agent that training consults, if any."""
        return ""

    @property
    def is_taught(self) -> bool:
        """Whether another agent or a search helps in training."""
        return bool(self.teacher_name)

    def rate_at(self, done: float) -> float:
        """The learning rate after this share of the run."""
        return self.learning_rate * (1 - done)

    def for_workers(self, workers: int) -> Self:
        """What each of several processes follows."""
        if workers > 1:
            raise SolitaireError("this policy trains in one process: leave out workers")
        return self


@dataclasses.dataclass(frozen=True)
class PPORecipe(Recipe):
    """What the policies that PPO trains have in common."""

    observation: ClassVar[str] = "flat"

    envs: Annotated[int, between(2, 16_384)] = 256
    rollout: Annotated[int, between(2, 4096)] = 32
    batch: Size = 1024
    epochs: int = 2
    gamma: Share = 0.999
    gae_lambda: Share = 0.9
    entropy: float = 0.003
    reward: Annotated[str, choice("cards", "win")] = "cards"
    reward_scale: Positive = 1.0
    move_cost: float = 2e-4
    value_weight: float = 0.5
    decay: PositiveShare = 1.0  # the last share of the run, over which the learning rate falls to 0
    play_out: PositiveShare = 1.0  # the share of games that are never cut short
    decided_at: Positive = 0.6  # the others end when the critic expects this share of what is left
    sample_share: PositiveShare = 1.0  # the share of a rollout's steps that an epoch learns from

    def rate_at(self, done: float) -> float:
        return self.learning_rate * min((1 - done) / self.decay, 1)

    def check(self, rules: Rules) -> None:
        if self.envs * self.rollout > _LONGEST_ROLLOUT:
            raise SolitaireError(
                f"envs times rollout may be at most {_LONGEST_ROLLOUT:,}, to fit in memory, "
                f"not {self.envs * self.rollout:,}"
            )

    def for_workers(self, workers: int) -> Self:
        """Two workers each take a whole minibatch, and more divide those two among them.

        A larger minibatch learns less from a step, so it grows further only when the parts would
        be tiny. The learning rate follows the square root of its size.
        """
        parts = max(1, min(workers // 2, self.batch // _SMALLEST_PART, self.envs // 2))
        return dataclasses.replace(
            self,
            envs=self.envs // parts,
            batch=self.batch // parts,
            learning_rate=self.learning_rate * (workers / parts) ** 0.5,
        )

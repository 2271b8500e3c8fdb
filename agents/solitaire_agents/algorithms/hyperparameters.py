"""How an algorithm declares its hyperparameters, and how their values are checked."""

import copy
import functools
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief, finite_number, one_of, whole_number

Check = Callable[[str, Any], Any]


def between(low: int, high: int) -> Check:
    """The check of a whole number."""
    return lambda name, value: whole_number(name, value, low, high)


def choice(*names: str) -> Check:
    """The check of a name, in any letter case."""
    return lambda name, value: one_of(name, str(value).lower(), names)


def _number(name: str, value: Any, *, positive: bool = False, share: bool = False) -> float:
    number = finite_number(name, value, positive=positive)
    if number < 0 or (share and number > 1):
        span = "from 0 to 1" if share else "at least 0"
        raise SolitaireError(f"{name} must be {span}, not {value}")
    return number


# The type of one of our hyperparameters carries the function that checks it.
Size = Annotated[int, between(2, 10**7)]
Width = Annotated[int, between(2, 100_000)]
Weight = Annotated[float, _number]
Share = Annotated[float, functools.partial(_number, share=True)]
PositiveShare = Annotated[float, functools.partial(_number, positive=True, share=True)]
Positive = Annotated[float, functools.partial(_number, positive=True)]


class Hyperparameters:
    """Those that every algorithm has. In a subclass, each attribute with a value is one more.

    A new value must have the type of the default. `--set` changes them, and run.json holds them.
    """

    #: The rate at the start of the run.
    learning_rate: Weight = 1e-3
    #: The last share of the run, over which the learning rate falls to 0. At 0 it is left alone.
    decay: Share = 1.0
    #: "soap" or "adam".
    optimizer: Annotated[str, choice("soap", "adam")] = "adam"
    #: `update` scales a longer gradient down to this length.
    max_grad_norm: Positive = 0.5
    #: "float32", or "bfloat16" for `forward` to run under `torch.autocast`.
    precision: Annotated[str, choice("float32", "bfloat16")] = "float32"
    #: How many games are in play at once.
    envs: Annotated[int, between(2, 16_384)] = 256
    #: The env's reward, "cards" or "win".
    reward: Annotated[str, choice("cards", "win")] = "cards"
    #: The env's cost of each move.
    move_cost: Weight = 2e-4
    #: The env multiplies its rewards by this, and players divide the network's values by it.
    reward_scale: Positive = 1.0

    #: Inherited names that a subclass has no use for, and so refuses.
    _unused: tuple[str, ...] = ()

    def __init__(self, changes: Mapping[str, Any]) -> None:
        defaults = self.defaults()
        for name, value in (defaults | dict(changes)).items():
            setattr(self, one_of("each hyperparameter", name, defaults), self._checked(name, value))

    @classmethod
    def defaults(cls, beyond: type = object) -> dict[str, Any]:
        """Each name with its default, leaving out the defaults that come from `beyond`."""
        return {
            name: value
            for owner in reversed(cls.__mro__[:-1])
            if not issubclass(beyond, owner)
            for name, value in vars(owner).items()
            if not (name.startswith("_") or name in cls._unused or hasattr(value, "__get__"))
        }

    def to_dict(self) -> dict[str, Any]:
        """Each name with its value."""
        return {name: getattr(self, name) for name in self.defaults()}

    def for_workers(self, workers: int) -> Self:
        """What each of several processes follows. By default, each plays all of `envs`."""
        return copy.copy(self)

    @classmethod
    def _checked(cls, name: str, value: Any) -> Any:
        hints = [inspect.get_annotations(owner).get(name) for owner in cls.__mro__]
        for hint in hints:
            if checks := [each for each in getattr(hint, "__metadata__", ()) if callable(each)]:
                return checks[0](name, value)
        default = getattr(cls, name)
        if isinstance(default, float) or float in hints or "float" in hints:
            return finite_number(name, value)
        if isinstance(default, str):
            return str(value)
        if type(default) is int and isinstance(value, float) and value.is_integer():
            return int(value)
        kinds = (list, tuple) if isinstance(default, list | tuple) else (type(default),)
        if type(value) not in kinds and (default is not None or value == "None"):
            like = json.dumps(default, default=repr)
            raise SolitaireError(f"{name} must be a value like {like}, not {brief(value)}")
        try:  # as run.json will give it back
            return json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError):
            raise SolitaireError(f"{name} must be a JSON value, not {brief(value)}") from None

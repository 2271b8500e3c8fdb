"""What a run is asked to do, checked, as one object."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import inspect
import platform
from collections.abc import Sequence
from typing import Any

from solitaire_env import Rules, SolitaireError, __version__
from solitaire_env.deals import DEAL_SETS, DealsLike, as_deals
from solitaire_env.support.checks import brief, finite_number, one_of, whole_number

from ..algorithms.base import Algorithm
from ..algorithms.recipes import RECIPES, fitted_to_budget
from ..loading import POLICY_OF
from ..networks.building import NetworkSpec, describe_class
from ..storage.runs import FORMAT
from .trials import check_algorithm, trial_network

DEFAULT_MINUTES = 10.0
_MOST_LISTED = 1_000_000
_STEPS_A_MINUTE = 250_000  # of the graph recipe on one core, roughly
_LIBRARIES = ("gymnasium", "numpy", "numba", "torch")


@dataclasses.dataclass
class RunSettings:
    """It takes the arguments of `train`, in which None stands for the default."""

    rules: Rules
    policy: Any = None
    seed: Any = None
    minutes: Any = None
    steps: Any = None
    workers: int = 1
    #: The deals that it trains on, if not all the training deals.
    deals: Any = None
    #: The user's own class, if any, and its arguments.
    network: Any = None
    network_kwargs: Any = None
    #: The user's own algorithm, if any.
    algorithm: Any = None
    #: What was given by `--set`.
    changes: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: The name or the settings of the weights that it began from.
    after: Any = None

    def __post_init__(self) -> None:
        self._check_budget()
        self.seed = whole_number("seed", 0 if self.seed is None else self.seed, 0, 2**32 - 1)
        self.deals = _training_deals(self.deals)
        if (policy := POLICY_OF.get(str(self.policy), self.policy)) != self.policy:
            raise SolitaireError(f"{self.policy} is a shipped agent. Its --policy is {policy}")
        self.policy = one_of("policy", policy or "graph", RECIPES)
        self._choose_algorithm()
        self._choose_network()

    def _check_budget(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise SolitaireError("give minutes or steps, not both")
        if self.steps is None:
            minutes = DEFAULT_MINUTES if self.minutes is None else self.minutes
            self.minutes = finite_number("minutes", minutes, positive=True)
        else:
            self.steps = whole_number("steps", self.steps, 1, 10**15)

    def _choose_algorithm(self) -> None:
        """Set `algorithm_class`, which is the user's or the recipe's, and `hyperparameters`."""
        recipe = RECIPES[self.policy]
        if self.algorithm is recipe.algorithm:
            self.algorithm = None
        if self.algorithm is not None:
            check_algorithm(self.algorithm, self.policy)
        self.algorithm_class: type[Algorithm] = self.algorithm or recipe.algorithm
        self._algorithm_entry = self.algorithm and _describe_algorithm(self.algorithm)
        known = self.algorithm_class.Hyperparameters.defaults()
        if shared := known.keys() & recipe.shape:
            raise SolitaireError(f"{min(shared)} sets the network's size: rename the algorithm's")
        changes = {name: value for name, value in self.changes.items() if name not in recipe.shape}
        defaults = recipe.defaults_for(self.rules, self.algorithm_class)
        if not changes.keys() & {"envs", "batch"}:
            defaults = fitted_to_budget(defaults, self.steps or self.minutes * _STEPS_A_MINUTE)
        self.hyperparameters = self.algorithm_class.configure(self.rules, defaults, changes)
        self.hyperparameters.for_workers(self.workers)

    def _choose_network(self) -> None:
        """Set `spec`, and `shape` for one of our networks or `description` for the user's."""
        recipe, kwargs = RECIPES[self.policy], self.network_kwargs
        shape = {name: value for name, value in self.changes.items() if name in recipe.shape}
        if self.network is None and kwargs:
            raise SolitaireError("network_kwargs (--network-arg) need the class, as network")
        if self.network and self.policy != "graph":
            raise SolitaireError(f"a network trains by the policy graph, not {self.policy}")
        if self.network in (None, recipe.network):  # its weights play without torch or a class
            shape = recipe.shape_for(self.rules) | shape | dict(kwargs or {})
            self.shape = {name: _checked_size(name, value) for name, value in shape.items()}
            self.network, self.spec = None, NetworkSpec(recipe.network, self.shape)
            return
        self.shape, self.spec = {}, NetworkSpec.checked(self.network, kwargs)
        if shape:
            raise SolitaireError(
                f"the hyperparameter {min(shape)} is CardGraphNet's: give {self.network.__name__} "
                "its own arguments in network_kwargs (--network-arg)"
            )
        net = trial_network(self.spec, self.rules)
        self.description = self.spec.to_dict() | {"checksum": _checksum(repr(net), [net.forward])}

    @property
    def title(self) -> str:
        own = [each.__name__ for each in (self.algorithm, self.network) if each]
        return ", ".join([str(self.rules), *(own or [self.policy])])

    def share_done(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (60 * self.minutes)

    @property
    def is_brief(self) -> bool:
        """Whether its budget is under a minute, or under 500,000 steps."""
        return self.share_done(500_000, 60) > 1

    @property
    def validation_deals(self) -> range:
        """Apart from the deals that `evaluate` plays by default. A brief run plays fewer."""
        return range(11_000, 11_100 if self.is_brief else 12_000)

    def for_card(self) -> dict[str, Any]:
        """What its weights files say of how they were made."""
        return {
            "rules": self.rules.name or self.rules.to_dict(),
            "policy": self.policy,
            "network": self.network and self.description,
            "algorithm": self._algorithm_entry,
            "seed": self.seed,
            "minutes": self.minutes,
            "steps": self.steps,
            "workers": self.workers,
            "hyperparameters": self.hyperparameters.to_dict() | self.shape,
            "after": self.after,
        }

    def to_dict(self) -> dict[str, Any]:
        """For run.json."""
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        return {
            "format": FORMAT,
            **self.for_card(),
            "deals": self.deals and (_span(self.deals) or list(self.deals)),
            "versions": {
                "solitaire-env": __version__,
                "python": platform.python_version(),
                **versions,
            },
        }


def _checked_size(name: str, value: Any) -> Any:
    """An argument of one of our networks."""
    if one_of("each argument of the network", name, ("width", "rounds", "layers")) != "layers":
        return whole_number(name, value, *{"width": (2, 1024), "rounds": (1, 64)}[name])
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise SolitaireError(f"{name} must be two widths such as 64,32, not {brief(value)}")
    return [whole_number("a layer's width", each, 1, 4096) for each in value]


def _describe_algorithm(algorithm: type) -> dict[str, Any]:
    own = [each for each in algorithm.__mro__ if not each.__module__.startswith("solitaire_agents")]
    members = [each for owner in own for each in vars(owner).values()]
    constants = repr([each for each in members if isinstance(each, int | float)])
    checksum = _checksum(constants, list(filter(inspect.isfunction, members)))
    return describe_class(algorithm) | {"kwargs": {}, "checksum": checksum}


def _checksum(text: str, functions: list[Any]) -> str:
    """Of a class's description and code, to tell apart two classes that have one name."""
    with contextlib.suppress(OSError, TypeError):  # at the bare Python prompt there is no source
        text += "".join(map(inspect.getsource, functions))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _training_deals(deals: DealsLike | None) -> Sequence[int] | None:
    if deals is None:
        return None
    numbers = as_deals(deals)
    # Ranges stay lazy, and the sets to refuse are small.
    given = numbers if isinstance(numbers, range) else set(numbers)
    for name, reserved in DEAL_SETS.items():
        if (deal := next((deal for deal in reserved if deal in given), None)) is not None:
            raise SolitaireError(
                f"deal {deal} is a {name} deal, and training on it would spoil its scores: "
                "choose deals from 1048576 up, such as 1048576:1049576"
            )
    if _span(numbers) is None and len(numbers) > _MOST_LISTED:
        raise SolitaireError(f"deals may list at most {_MOST_LISTED:,}: give more as A:B")
    return numbers


def _span(deals: Sequence[int]) -> str | None:
    """Consecutive deals as `A:B`."""
    span = range(deals[0], deals[0] + len(deals))
    same = span == deals if isinstance(deals, range) else list(span) == deals
    return f"{span.start}:{span.stop}" if same else None

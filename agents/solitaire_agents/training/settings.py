"""What a run is asked to do."""

import dataclasses
import importlib.metadata
import platform
from collections.abc import Mapping, Sequence
from typing import Any

from solitaire_env import FormatError, Rules, SolitaireError, __version__
from solitaire_env.deals import DEAL_SETS, DealsLike, as_deals
from solitaire_env.rules import as_rules
from solitaire_env.support.checks import finite_number, whole_number
from solitaire_env.support.files import error_context

from ..common.recipe import Recipe
from ..registry import recipe_for
from ..storage.runs import FORMAT
from ..storage.weights import check_network_entry

DEFAULT_MINUTES = 10.0
_MOST_LISTED = 1_000_000
_LIBRARIES = ("gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")


@dataclasses.dataclass(frozen=True)
class Request:
    """What the user gave, unchecked. None leaves a setting at its default."""

    rules: Rules
    policy: str | None
    seed: int | None
    minutes: float | None
    steps: int | None
    changes: dict[str, Any]
    deals: DealsLike | None
    workers: int = 1
    after: Any = None
    network: Any = None
    checksum: str = ""

    @classmethod
    def stored(cls, found: Mapping[str, Any]) -> "Request":
        """From run.json. The class of its network is for the user to give again."""
        changes = found.get("hyperparameters")
        if not isinstance(changes, dict):
            raise FormatError("the run's settings are damaged: they have no hyperparameters")
        check_network_entry(found.get("network"))
        if found["format"] == 1 and found.get("policy") == "graph":  # it began as plain PPO
            changes = {"play_out": 1, "sample_share": 1} | changes
        policy, seed, minutes, steps = map(found.get, ("policy", "seed", "minutes", "steps"))
        rules, deals = as_rules(found.get("rules")), found.get("deals")
        return cls(rules, policy, seed, minutes, steps, changes, deals, after=found.get("after"))

    def checked(self) -> "RunSettings":
        policy, minutes, steps = self.policy or "moves", self.minutes, self.steps
        if minutes is not None and steps is not None:
            raise SolitaireError("give minutes or steps, not both")
        if steps is None:
            minutes = DEFAULT_MINUTES if minutes is None else minutes
            minutes = finite_number("minutes", minutes, positive=True)
        else:
            steps = whole_number("steps", steps, 1, 10**15)
        seed = whole_number("seed", 0 if self.seed is None else self.seed, 0, 2**32 - 1)
        recipe = recipe_for(policy, self.rules).changed(self.changes)
        recipe.check(self.rules)
        with error_context(f"--policy {policy}"):
            recipe.for_workers(self.workers)
        rest = (_training_deals(self.deals), self.workers, self.after, self.network, self.checksum)
        return RunSettings(self.rules, policy, seed, minutes, steps, recipe, *rest)


@dataclasses.dataclass(frozen=True)
class RunSettings:
    rules: Rules
    policy: str
    seed: int
    minutes: float | None
    steps: int | None
    recipe: Recipe
    #: The deals that it trains on, if not all the training deals.
    deals: Sequence[int] | None
    workers: int
    #: The name or the settings of the weights that it began from.
    after: Any
    #: The `NetworkSpec` of the user's own network, and what tells two of one name apart.
    network: Any
    checksum: str

    def check_unchanged(self, fixed: Mapping[str, Any], source: object) -> None:
        """Refuse hyperparameters that differ from those which stored weights fix."""
        for name, kept in fixed.items():
            if (given := getattr(self.recipe, name)) != kept:
                raise SolitaireError(
                    f"the network of {source} has {name} {kept}, and cannot change to {given}: "
                    "that needs a new run"
                )

    def share_done(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (60 * (self.minutes or 0))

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
        unused = self.recipe.shape if self.network else ()
        return {
            "rules": self.rules.name or self.rules.to_dict(),
            "policy": self.policy,
            "network": self.network and self.network.to_dict() | {"checksum": self.checksum},
            "seed": self.seed,
            "minutes": self.minutes,
            "steps": self.steps,
            "workers": self.workers,
            "hyperparameters": {k: v for k, v in vars(self.recipe).items() if k not in unused},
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

"""What a run is asked to do."""

import dataclasses
import importlib.metadata
import json
import platform
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from solitaire_env import Rules, SolitaireError, __version__
from solitaire_env.deals import DEAL_SETS, DealsLike, as_deals
from solitaire_env.rules import PRESETS, RulesLike, as_rules
from solitaire_env.support.checks import finite_number, whole_number

from ..common.recipe import Recipe
from ..registry import recipe_for
from ..storage.runs import FORMAT

DEFAULT_MINUTES = 10.0
_MOST_LISTED = 1_000_000
_LIBRARIES = ("gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")


@dataclasses.dataclass(frozen=True)
class RunSettings:
    rules: Rules
    policy: str
    seed: int
    minutes: float | None
    steps: int | None
    recipe: Recipe
    #: The command that made the weights it began from, or else their name or their file.
    after: str | None = None
    #: The deals that it trains on, if not all the training deals.
    deals: Sequence[int] | None = None
    #: The game that its command names, if the user named one.
    game: str | None = None

    @classmethod
    def checked(
        cls,
        rules: RulesLike,
        policy: str | None,
        seed: int | None,
        minutes: float | None,
        steps: int | None,
        hyperparameters: Mapping[str, Any] | None,
        after: str | None = None,
        deals: DealsLike | None = None,
    ) -> "RunSettings":
        rules = as_rules(rules)
        policy = "moves" if policy is None else policy
        if minutes is not None and steps is not None:
            raise SolitaireError("give minutes or steps, not both")
        if steps is None:
            minutes = DEFAULT_MINUTES if minutes is None else minutes
            minutes = finite_number("minutes", minutes, positive=True)
        else:
            steps = whole_number("steps", steps, 1, 10**15)
        seed = whole_number("seed", 0 if seed is None else seed, 0, 2**32 - 1)
        recipe = recipe_for(policy, rules).changed(hyperparameters or {})
        recipe.check(rules)
        return cls(rules, policy, seed, minutes, steps, recipe, after, _training_deals(deals))

    @classmethod
    def stored(cls, found: Mapping[str, Any]) -> "RunSettings":
        keys = ("rules", "policy", "seed", "minutes", "steps", "hyperparameters", "after")
        values: list[Any] = [found.get(key) for key in (*keys, "deals")]
        return cls.checked(*values)

    def check_shape(self, shape: Mapping[str, Any], source: object) -> None:
        """Refuse hyperparameters that stored weights of this shape would not fit."""
        for name in self.recipe.shape:
            if (given := getattr(self.recipe, name)) != shape[name]:
                raise SolitaireError(
                    f"the network of {source} has {name} {shape[name]}, and cannot change to "
                    f"{given}: a new shape needs a run from scratch"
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

    @property
    def command(self) -> str:
        """The command line that makes this run."""
        game = self.game or str(self.rules).partition(" ")[0]  # or else the nearest preset
        words = ["solitaire", "train", game, *_options("--rule", self.rules, PRESETS[game])]
        words += ["--policy", self.policy, "--seed", str(self.seed)]
        words += ["--steps", str(self.steps)] if self.steps else ["--minutes", f"{self.minutes:g}"]
        words += _options("--set", self.recipe, recipe_for(self.policy, self.rules))
        if self.deals is not None:
            words += ["--deals", _span(self.deals) or "THOSE_IN_RUN_JSON"]
        line = shlex.join(words)
        if not self.after:
            return line
        if not self.after.startswith("solitaire "):
            return f"{line} --start-from {shlex.quote(self.after)}"
        before = "before" + "-more" * self.after.count(" && ")  # each run of a chain needs a folder
        return f"{self.after} --out {before} && {line} --start-from {before}"

    def to_dict(self) -> dict[str, Any]:
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        return {
            "format": FORMAT,
            "rules": self.rules.name or self.rules.to_dict(),
            "policy": self.policy,
            "seed": self.seed,
            "minutes": self.minutes,
            "steps": self.steps,
            "hyperparameters": dataclasses.asdict(self.recipe),
            "after": self.after,
            "deals": self.deals and (_span(self.deals) or list(self.deals)),
            "command": self.command,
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


def _options(flag: str, value: Any, default: Any) -> list[str]:
    """An option for each field in which a dataclass differs from its default."""
    words = []
    for name, item in dataclasses.asdict(value).items():
        if item != getattr(default, name):
            text = item if isinstance(item, str) else json.dumps(item, separators=(",", ":"))
            words += [flag, f"{name}={text}"]
    return words

"""What a run is asked to do."""

import dataclasses
import importlib.metadata
import json
import platform
import shlex
from collections.abc import Mapping
from typing import Any

from solitaire_env import Rules, SolitaireError, __version__
from solitaire_env.rules import PRESETS, RulesLike, as_rules
from solitaire_env.support.checks import brief, finite_number, whole_number

from ..recipes import Recipe, changed, recipe_for
from ..storage.runs import FORMAT

DEFAULT_MINUTES = 10.0
_LIBRARIES = ("gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")


@dataclasses.dataclass(frozen=True)
class Settings:
    rules: Rules
    policy: str
    seed: int
    minutes: float | None
    steps: int | None
    recipe: Recipe
    #: The command that made the weights it began from, if it did not begin from scratch.
    after: str | None = None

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
    ) -> "Settings":
        rules = as_rules(rules)
        policy = "moves" if policy is None else policy
        if minutes is not None and steps is not None:
            raise SolitaireError("give minutes or steps, not both")
        if steps is None:
            minutes = DEFAULT_MINUTES if minutes is None else minutes
            minutes = finite_number("minutes", minutes, positive=True)
        else:
            steps = whole_number("steps", steps, 1, 10**15)
        if not isinstance(hyperparameters, Mapping | None):
            raise SolitaireError(f"hyperparameters must be a dict, not {brief(hyperparameters)}")
        seed = whole_number("seed", 0 if seed is None else seed, 0, 2**32 - 1)
        recipe = changed(recipe_for(policy, rules), hyperparameters or {})
        recipe.check(rules)
        return cls(rules, policy, seed, minutes, steps, recipe, after)

    @classmethod
    def stored(cls, found: Mapping[str, Any]) -> "Settings":
        keys = ("rules", "policy", "seed", "minutes", "steps", "hyperparameters", "after")
        values: list[Any] = [found.get(key) for key in keys]
        return cls.checked(*values)

    def share_done(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (60 * (self.minutes or 0))

    @property
    def validation_deals(self) -> range:
        """Apart from the deals that `evaluate` plays by default. A brief run plays fewer."""
        brief_run = self.share_done(500_000, 60) > 1
        return range(11_000, 11_100 if brief_run else 12_000)

    @property
    def command(self) -> str:
        """The command line that makes this run."""
        game = self.rules.name or "marie-rose"
        words = ["solitaire", "train", game, *_options("--rule", self.rules, PRESETS[game])]
        words += ["--policy", self.policy, "--seed", str(self.seed)]
        words += ["--steps", str(self.steps)] if self.steps else ["--minutes", f"{self.minutes:g}"]
        words += _options("--set", self.recipe, recipe_for(self.policy, self.rules))
        line = shlex.join(words)
        return f"{self.after} --out before && {line} --start-from before" if self.after else line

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
            "command": self.command,
            "versions": {
                "solitaire-env": __version__,
                "python": platform.python_version(),
                **versions,
            },
        }


def _options(flag: str, value: Any, default: Any) -> list[str]:
    """An option for each field in which a dataclass differs from its default."""
    words = []
    for name, item in dataclasses.asdict(value).items():
        if item != getattr(default, name):
            text = item if isinstance(item, str) else json.dumps(item, separators=(",", ":"))
            words += [flag, f"{name}={text}"]
    return words

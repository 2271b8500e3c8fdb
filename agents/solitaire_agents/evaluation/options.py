"""The options of an evaluation, with their defaults and their checks."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from solitaire_env import Rules, SolitaireError
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.envs.registry import step_limit_for
from solitaire_env.envs.vector import MAX_ROWS
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, one_of, whole_number
from solitaire_env.support.files import PathLike

from ..jobs.chunks import check_workers

DEFAULT_DEALS = "10000:11000"


@dataclasses.dataclass
class Options:
    """The same for every player of a comparison. `evaluate` explains each."""

    rules: Rules
    seed: int = 0
    observation: str = "flat"
    max_episode_steps: int | None = None
    records: bool | PathLike = False
    review: bool = False
    review_states: int = 500_000
    batch_size: int = 256
    workers: int | None = 1
    ray: str | None = None
    progress: bool = False
    out: PathLike | None = None
    resume: bool = False
    overwrite: bool = False
    puzzles: bool = False

    @classmethod
    def from_arguments(cls, rules: RulesLike, arguments: Mapping[str, Any]) -> "Options":
        """From the `locals()` of a function that has a parameter for every option."""
        return cls(as_rules(rules), *(arguments[f.name] for f in dataclasses.fields(cls)[1:]))

    def __post_init__(self) -> None:
        one_of("observation", self.observation, KINDS)
        if not isinstance(self.puzzles, bool):
            raise SolitaireError("puzzles must be True or False: `deals` chooses the puzzles")
        if not isinstance(self.records, bool | str | os.PathLike):
            raise SolitaireError(
                f"records must be True, False or a path, not {brief(self.records)}"
            )
        if not isinstance(self.out, str | os.PathLike | None):
            raise SolitaireError(f"out must be a path, not {brief(self.out)}")
        if self.resume and self.overwrite:
            raise SolitaireError("give resume or overwrite, not both")
        if self.resume and self.out is None and isinstance(self.records, bool):
            raise SolitaireError("resuming needs a file: give --out (out=) or --records (records=)")
        if self.puzzles and (self.review or self.max_episode_steps not in (None, 1)):
            raise SolitaireError("a puzzle is one move, so it takes no review and no step limit")
        limit = 1 if self.puzzles else self.max_episode_steps
        limit = step_limit_for(self.rules) if limit is None else limit
        self.step_limit = whole_number("max_episode_steps", limit, 1, 1_000_000)
        self.seed = whole_number("seed", self.seed, 0)
        self.batch_size = whole_number("batch_size", self.batch_size, 1, MAX_ROWS)
        self.workers = check_workers(self.workers)
        if self.review:
            self.review_states = whole_number("review_states", self.review_states, 1)

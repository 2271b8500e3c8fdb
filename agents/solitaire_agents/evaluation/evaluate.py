"""Evaluating one player."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import solitaire_env
from solitaire_env import Rules, SolitaireEnv, SolitaireError
from solitaire_env.deals import DealsLike
from solitaire_env.envs.registry import step_limit_for
from solitaire_env.envs.vector import MAX_ROWS
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, whole_number

from ..parallel.chunks import check_workers, distinct_deals, map_chunks
from ..parallel.progress import progress_bar
from .defaults import BATCH_SIZE, DEALS, REVIEW_STATES
from .failures import Failure
from .named_player import NamedPlayer, name_player
from .playing import Match, Played, replayed
from .report import Report, Result
from .text import labelled

_MAX_STEPS = 1_000_000


def evaluate(
    rules: RulesLike,
    player: Any,
    deals: DealsLike = DEALS,
    *,
    seed: int = 0,
    observation: str = "flat",
    max_episode_steps: int | None = None,
    records: bool = False,
    review: bool = False,
    review_states: int = REVIEW_STATES,
    batch_size: int = BATCH_SIZE,
    workers: int | None = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Report:
    """Play each deal once, and report how the player did.

    `player` is a policy `(observations, masks) -> actions`, an agent with `start(rules, rng)`, a
    `Planner`, an SB3 model, a `Run`, or a name or path that `load_agent` takes. If it fails,
    PlayerError names the deal and the move, and holds the finished games.

    - `seed`: for the `rng` that an agent is given.
    - `observation`: the kind for a player with no `observation` attribute of its own.
    - `max_episode_steps`: by default, the limit of the env id.
    - `records`: keep each game's moves in `Report.records`.
    - `review`: have the solver find the losing moves, within `review_states` for each position.
    - `batch_size`, `workers` (None for every core) and `ray` (a cluster's address) change only
      how long it takes.
    """
    settings = EvalSettings.checked(
        rules,
        deals,
        seed=seed,
        max_episode_steps=max_episode_steps,
        records=records,
        review=review,
        review_states=review_states,
        batch_size=batch_size,
        workers=workers,
        ray=ray,
        progress=progress,
    )
    evaluation = Evaluation(settings, name_player(player, observation))
    evaluation.run()
    return evaluation.report()


@dataclasses.dataclass(frozen=True)
class EvalSettings:
    """The checked settings of an evaluation, the same for each player in a comparison."""

    rules: Rules
    deals: Sequence[int]
    seed: int
    step_limit: int
    records: bool
    review_states: int | None
    batch_size: int
    workers: int
    ray: str | None
    progress: bool

    @classmethod
    def checked(
        cls,
        rules: RulesLike,
        deals: DealsLike,
        *,
        seed: int = 0,
        max_episode_steps: int | None = None,
        records: bool = False,
        review: bool = False,
        review_states: int = REVIEW_STATES,
        batch_size: int = BATCH_SIZE,
        workers: int | None = 1,
        ray: str | None = None,
        progress: bool = False,
    ) -> "EvalSettings":
        rules = as_rules(rules)
        if not isinstance(records, bool):
            raise SolitaireError(
                f"records must be True or False, not {brief(records)}; "
                "write_records(path, report.records) saves them"
            )
        limit = step_limit_for(rules) if max_episode_steps is None else max_episode_steps
        return cls(
            rules,
            distinct_deals(deals),
            whole_number("seed", seed, 0),
            whole_number("max_episode_steps", limit, 1, _MAX_STEPS),
            records,
            whole_number("review_states", review_states, 1) if review else None,
            whole_number("batch_size", batch_size, 1, MAX_ROWS),
            check_workers(workers),
            ray,
            progress,
        )


class Evaluation:
    """One player's run. However it stops, `report` has the games that finished.

    `finished` holds games from an earlier run, by deal, which are not played again.
    """

    def __init__(
        self,
        settings: EvalSettings,
        named: NamedPlayer,
        finished: Mapping[int, Result] | None = None,
    ) -> None:
        named.check(settings.rules)
        self.name = named.name
        self._settings = settings
        self._named = named
        self._results = dict(finished or {})

    def run(self, after_chunk: Callable[[], None] = lambda: None) -> None:
        settings, named, finished = self._settings, self._named, self._results
        deals = [d for d in settings.deals if d not in finished] if finished else settings.deals
        if not deals:
            return
        match = Match(settings.rules, named, settings.seed, settings.step_limit)
        work = _Scoring(match, settings.records, settings.review_states, settings.batch_size)
        # Reviews take far longer than play, so their chunks are sized by time as an agent's are.
        size = settings.batch_size if named.is_policy and settings.review_states is None else None
        chunks = map_chunks(
            work, deals, workers=settings.workers, ray=settings.ray, chunk_size=size
        )
        title = labelled(named.name, named.sees_stock)
        wins = sum(result.won for result in finished.values())
        with (
            progress_bar(title, len(settings.deals), shown=settings.progress) as show,
            contextlib.closing(chunks),
        ):
            for _, (results, failure) in chunks:
                finished.update((result.deal, result) for result in results)
                if failure is not None:
                    error = failure.to_error(named.name)
                    error.report = self.report()
                    error.reports = {named.name: error.report}
                    raise error
                wins += sum(result.won for result in results)
                show(len(finished), f"won {wins / len(finished):.1%}")
                after_chunk()

    def report(self) -> Report:
        settings, named = self._settings, self._named
        return Report(
            agent=named.name,
            sees_stock=named.sees_stock,
            rules=settings.rules,
            seed=settings.seed,
            max_episode_steps=settings.step_limit,
            _deals=settings.deals,
            _results=list(filter(None, map(self._results.get, settings.deals))),
        )


@dataclasses.dataclass(frozen=True)
class _Scoring:
    """The work on one chunk."""

    match: Match
    records: bool
    review_states: int | None
    batch_size: int

    def __call__(self, deals: Sequence[int]) -> tuple[list[Result], Failure | None]:
        env = SolitaireEnv(self.match.rules)
        results, failure = [], None
        for first in range(0, len(deals), self.batch_size):
            games, failure = self.match.play(deals[first : first + self.batch_size])
            results += [self._result(env, played) for played in games]
            if failure is not None:
                break
        return results, failure

    def _result(self, env: SolitaireEnv, played: Played) -> Result:
        record = found = None
        if self.records or self.review_states is not None:
            game = replayed(env, played)
            if self.records:
                record = game.to_record()
                record["moves"] = [sys.intern(token) for token in record["moves"]]
            if self.review_states is not None:
                found = solitaire_env.review(
                    game, max_states=self.review_states, avoid_repeats=True
                )
        moves = len(played.actions) - played.illegal_actions
        deal, end, cards_home, illegal_actions, seconds, _ = played
        return Result(deal, end, cards_home, moves, illegal_actions, seconds, record, found)

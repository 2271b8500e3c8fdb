"""Evaluating one player."""

import contextlib
import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

import solitaire_env
from solitaire_env import Rules, SolitaireEnv, SolitaireError
from solitaire_env._checks import brief, whole_number
from solitaire_env._deals import DealsLike
from solitaire_env._envs.registry import step_limit_for
from solitaire_env._envs.vector import MAX_ROWS
from solitaire_env._rules import RulesLike, as_rules

from .._spread.chunks import check_workers, distinct_deals, spread
from .._spread.progress import progress_bar
from .defaults import BATCH_SIZE, DEALS, REVIEW_STATES
from .entrant import Entrant, enter
from .failures import Failure
from .playing import Played, Table, replayed
from .report import Report, Result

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

    `player` is a policy `(observations, masks) -> actions`, an agent with `start(rules, rng)`, an
    SB3 model, a `Run`, or a name or path that `load_agent` takes. If it fails, PlayerError names
    the deal and the move, and holds the finished games.

    - `seed`: for the `rng` that an agent is given.
    - `observation`: the kind for a player with no `observation` attribute of its own.
    - `max_episode_steps`: by default, the limit of the env id.
    - `records`: keep each game's moves in `Report.records`.
    - `review`: have the solver find the losing moves, within `review_states` for each position.
    - `batch_size`, `workers` (None for every core) and `ray` (a cluster's address) change only
      how long it takes.
    """
    plan = Plan.checked(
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
    evaluation = Evaluation(plan, enter(player, observation))
    evaluation.run()
    return evaluation.report()


@dataclasses.dataclass(frozen=True)
class Plan:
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
    ) -> "Plan":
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
    """One player's run. However it stops, `report` has the games that finished."""

    def __init__(self, plan: Plan, entrant: Entrant) -> None:
        if check := getattr(entrant.player, "_check", None):
            check(plan.rules)
        self._plan = plan
        self._entrant = entrant
        self._chunks: dict[int, list[Result]] = {}

    def run(self) -> None:
        plan, entrant = self._plan, self._entrant
        table = Table(plan.rules, entrant, plan.seed, plan.step_limit)
        work = _Scoring(table, plan.records, plan.review_states, plan.batch_size)
        # Reviews take far longer than play, so their chunks are sized by time as an agent's are.
        size = plan.batch_size if entrant.is_policy and plan.review_states is None else None
        chunks = spread(work, plan.deals, workers=plan.workers, ray=plan.ray, chunk_size=size)
        title = self.report()._label
        games = wins = 0
        with (
            progress_bar(title, len(plan.deals), shown=plan.progress) as show,
            contextlib.closing(chunks),
        ):
            for offset, (results, failure) in chunks:
                self._chunks[offset] = results
                if failure is not None:
                    error = failure.to_error(entrant.name)
                    error.report = self.report()
                    error.reports = {entrant.name: error.report}
                    raise error
                games += len(results)
                wins += sum(result.won for result in results)
                show(games, f"won {wins / games:.1%}")

    def report(self) -> Report:
        plan, entrant = self._plan, self._entrant
        return Report(
            agent=entrant.name,
            sees_stock=entrant.sees_stock,
            rules=plan.rules,
            seed=plan.seed,
            max_episode_steps=plan.step_limit,
            _deals=plan.deals,
            _results=[result for _, chunk in sorted(self._chunks.items()) for result in chunk],
        )


@dataclasses.dataclass(frozen=True)
class _Scoring:
    """The work on one chunk."""

    table: Table
    records: bool
    review_states: int | None
    batch_size: int

    def __call__(self, deals: Sequence[int]) -> tuple[list[Result], Failure | None]:
        env = SolitaireEnv(self.table.rules)
        results, failure = [], None
        for first in range(0, len(deals), self.batch_size):
            games, failure = self.table.play(deals[first : first + self.batch_size])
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
                found = solitaire_env.review(game, max_states=self.review_states)
        moves = len(played.actions) - played.illegal_actions
        deal, end, cards_home, illegal_actions, seconds, _ = played
        return Result(deal, end, cards_home, moves, illegal_actions, seconds, record, found)

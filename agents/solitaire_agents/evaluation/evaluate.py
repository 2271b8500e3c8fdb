"""Evaluating one player."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from solitaire_env.deals import DealsLike
from solitaire_env.rules import RulesLike

from ..jobs.chunks import distinct_deals
from .named_player import NamedPlayer, name_player
from .options import DEFAULT_DEALS, Options
from .playing import Match
from .report import PlayerError, Report, Result


def evaluate(
    rules: RulesLike,
    player: Any,
    deals: DealsLike = DEFAULT_DEALS,
    *,
    seed: int = Options.seed,
    observation: str = Options.observation,
    max_episode_steps: int | None = None,
    records: bool = False,
    review: bool = False,
    review_states: int = Options.review_states,
    batch_size: int = Options.batch_size,
    workers: int | None = Options.workers,
    ray: str | None = None,
    progress: bool = False,
) -> Report:
    """Play each deal once, and report how the player did.

    `player` is a policy `(observations, masks) -> actions`, an agent with `start(rules, rng)`, a
    `Planner`, a `TextPlayer`, an SB3 model, a `Run`, or a name or path that `load_agent` takes. If
    it fails, PlayerError names the deal and the move, and holds the finished games.

    - `seed`: for the `rng` that an agent is given, and the shuffled stocks that a planner is given.
    - `observation`: the kind for a player with no `observation` attribute of its own.
    - `max_episode_steps`: by default, the limit of the env id.
    - `records`: keep each game's moves in `Report.records`.
    - `review`: have the solver find the losing moves, within `review_states` for each position.
    - `batch_size`, `workers` (None for every core) and `ray` (a cluster's address) change only
      how long it takes.
    """
    options, numbers = Options.from_arguments(rules, locals()), distinct_deals(deals)
    evaluation = Evaluation(name_player(player, observation), numbers, options)
    evaluation.run()
    return evaluation.report()


class Evaluation:
    """One player's run. However it stops, `report` has the games that finished."""

    def __init__(self, named: NamedPlayer, deals: Sequence[int], options: Options) -> None:
        self.match, self.deals = Match(named, options), deals
        #: The finished games, by deal. Any that are put here beforehand are not played again.
        self.results: dict[int, Result] = {}

    def run(self, after_chunk: Callable[[], None] = lambda: None) -> None:
        try:
            with contextlib.closing(self.match.play(self.deals, self.results)) as chunks:
                for _, games in chunks:
                    self.results.update((game.deal, game._replace(actions=())) for game in games)
                    after_chunk()
        except PlayerError as error:
            error.report = self.report()
            error.reports = {error.report.agent: error.report}
            raise

    def report(self) -> Report:
        named, options = self.match.named, self.match.options
        return Report(
            agent=named.name,
            sees_stock=named.sees_stock,
            rules=options.rules,
            seed=options.seed,
            max_episode_steps=options.step_limit,
            prompt_version=named.prompt_version,
            _deals=self.deals,
            _results=list(filter(None, map(self.results.get, self.deals))),
        )

"""Evaluating one player."""

from typing import Any

from solitaire_env.deals import DealsLike
from solitaire_env.rules import RulesLike
from solitaire_env.support.files import PathLike

from ..loading import Networks
from .lineup import Lineup
from .options import DEFAULT_DEALS, Options
from .report import Report


def evaluate(
    rules: RulesLike,
    player: Any,
    deals: DealsLike = DEFAULT_DEALS,
    *,
    puzzles: bool = False,
    network: Networks = None,
    seed: int = Options.seed,
    observation: str = Options.observation,
    max_episode_steps: int | None = None,
    records: bool | PathLike = False,
    review: bool = False,
    review_states: int = Options.review_states,
    batch_size: int = Options.batch_size,
    workers: int | None = Options.workers,
    ray: str | None = None,
    progress: bool = False,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Report:
    """Play each deal once, and report how the player did.

    `player` is a policy `(observations, masks) -> actions`, an agent with `start(rules, rng)`, a
    `Planner`, a `TextPlayer`, a network, an SB3 model, a `Run`, or what `load_agent` takes. If
    it fails, PlayerError names the deal and the move, and holds the finished games.

    - `puzzles`: in place of whole games, make one move in the puzzle of each deal that has one.
    - `network`: for saved weights of your own network, its class, or a list that has it.
    - `seed`: for the `rng` that an agent is given, and the shuffled stocks that a planner is given.
    - `observation`: the kind for a player with no `observation` attribute of its own.
    - `max_episode_steps`: by default, the limit of the env id.
    - `records`: keep each game's moves in `Report.records`. Given a path, also write them there.
    - `out`: a .csv, .json or .jsonl file that gets each game's row as the game ends.
    - `resume` or `overwrite`: one is needed if either file holds anything. The first keeps its
      games and plays the rest, and is your word that the player's code has not changed. The second
      replaces the files when the first new game ends.
    - `review`: have the solver find the losing moves, within `review_states` for each position.
    - `batch_size`, `workers` (None for every core) and `ray` (a cluster's address) change only
      how long it takes.
    """
    options = Options.from_arguments(rules, locals())
    [report] = Lineup([(None, player)], deals, options, network).play().values()
    return report

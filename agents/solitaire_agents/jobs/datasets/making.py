"""`make_dataset`, and the checks that it shares with the command. It imports no Minari itself."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from solitaire_env import Rules, SolitaireError
from solitaire_env.deals import DEAL_SETS, TRAINING_DEALS, DealsLike
from solitaire_env.rules import RulesLike
from solitaire_env.support.checks import whole_number
from solitaire_env.support.extras import require_extra
from solitaire_env.support.files import PathLike

from ...evaluation.defaults import DATASET_GAMES
from ...evaluation.evaluate import EvalSettings
from ...evaluation.named_player import name_player
from ...parallel.chunks import distinct_deals

if TYPE_CHECKING:
    from minari import MinariDataset

    from .collecting import Collection


def make_dataset(
    rules: RulesLike,
    player: Any,
    deals: DealsLike | None = None,
    *,
    games: int | None = None,
    dataset_id: str | None = None,
    out: PathLike | None = None,
    wins_only: bool = False,
    allow_test_deals: bool = False,
    observation: str = "flat",
    seed: int = 0,
    workers: int | None = 1,
    ray: str | None = None,
    progress: bool = False,
) -> "MinariDataset":
    """Write a player's games as a Minari dataset, as `solitaire dataset` does, and return it.

    `player` is anything that `evaluate` takes. It needs the `datasets` extra.

    - `games`: play the first so many training deals, 1,000 by default. Or give the `deals`, of
      which test deals need `allow_test_deals`.
    - `dataset_id`: by default `solitaire/GAME/PLAYER-v0`. An existing dataset is never replaced.
    - `out`: the folder of datasets, by default the one in which Minari looks.
    - `wins_only`: store only the games won.
    - `observation`: the kind to store.
    - `seed`, `workers`, `ray` and `progress`: as in `evaluate`.

    After Ctrl-C or a player's failure, the games so far become the dataset before the error rises.
    """
    numbers = dataset_deals(games, deals, allow_test_deals)
    settings = EvalSettings.checked(
        rules, numbers, seed=seed, workers=workers, ray=ray, progress=progress
    )
    return new_collection(settings, player, observation, wins_only, out, dataset_id).run().load()


def dataset_deals(games: int | None, deals: DealsLike | None, allow_test: bool) -> Sequence[int]:
    if deals is None:
        return TRAINING_DEALS[: whole_number("games", DATASET_GAMES if games is None else games, 1)]
    if games is not None:
        raise SolitaireError("give the number of games or the deals, not both")
    numbers, test = distinct_deals(deals), DEAL_SETS["test"]
    if not allow_test and min(numbers) in test:
        raise SolitaireError(
            f"deals below {test.stop:,} are the test set, and training on them spoils its scores: "
            "choose others, or insist with --allow-test-deals (allow_test_deals=True)"
        )
    return numbers


def new_collection(
    settings: EvalSettings,
    player: Any,
    observation: str,
    wins_only: bool,
    out: PathLike | None,
    dataset_id: str | None,
) -> "Collection":
    require_extra("datasets", "minari", "h5py")
    from .collecting import Collection

    named = name_player(player, observation)
    root = None if out is None else Path(out)
    name = dataset_id or _default_id(settings.rules, named.name)
    return Collection(settings, named, observation, wins_only, root, name)


def _default_id(rules: Rules, agent: str) -> str:
    game, player = ("-".join(re.findall(r"\w+", text)) for text in (str(rules), Path(agent).name))
    # In a Minari id, -vN is the dataset's version, so an agent's own loses its hyphen.
    return f"solitaire/{game}/{re.sub(r'-(v[0-9]+)$', lambda v: '_' + v[1], player) or 'agent'}-v0"

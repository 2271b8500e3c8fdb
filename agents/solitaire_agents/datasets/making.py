"""`make_dataset`, and what it shares with the command. Minari is imported once it is needed."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from solitaire_env import Encoding, Rules, SolitaireError, __version__
from solitaire_env.deals import DEAL_SETS, TRAINING_DEALS, DealsLike
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import whole_number
from solitaire_env.support.extras import require_extra
from solitaire_env.support.files import PathLike

from ..evaluation.options import Options
from ..evaluation.playing import Match
from ..evaluation.text import span_of
from ..jobs.chunks import distinct_deals, in_order
from ..jobs.interrupts import uninterrupted
from ..loading import Networks

if TYPE_CHECKING:
    from minari import MinariDataset

DATASET_FORMAT = 1
DEFAULT_GAMES = 1000


def make_dataset(
    rules: RulesLike,
    player: Any,
    deals: DealsLike | None = None,
    *,
    network: Networks = None,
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
    - `network`, `seed`, `workers`, `ray` and `progress`: as in `evaluate`.

    After Ctrl-C or a player's failure, the games so far become the dataset before the error rises.
    """
    numbers = dataset_deals(games, deals, allow_test_deals)
    options = Options(
        as_rules(rules), seed, observation, workers=workers, ray=ray, progress=progress
    )
    collection = Collection(player, numbers, options, wins_only, out, dataset_id, network)
    collection.run()
    return collection.draft.load()


def dataset_deals(games: int | None, deals: DealsLike | None, allow_test: bool) -> Sequence[int]:
    if deals is None:
        return TRAINING_DEALS[: whole_number("games", DEFAULT_GAMES if games is None else games, 1)]
    if games is not None:
        raise SolitaireError("give the number of games or the deals, not both")
    numbers, test = distinct_deals(deals), DEAL_SETS["test"]
    if not allow_test and min(numbers) in test:
        raise SolitaireError(
            f"deals below {test.stop:,} are the test set, and training on them spoils its scores: "
            "choose others, or insist with --allow-test-deals (allow_test_deals=True)"
        )
    return numbers


class Collection:
    """One run. If it stops early, the games played so far still become the dataset."""

    def __init__(
        self,
        player: Any,
        deals: Sequence[int],
        options: Options,
        wins_only: bool,
        out: PathLike | None,
        dataset_id: str | None,
        network: Networks = None,
    ) -> None:
        require_extra("datasets", "minari", "h5py")
        from .store import Draft

        self._match = match = Match(player, deals, options, network)
        self._deals, self._wins_only = deals, wins_only
        self.label, self.games, self.wins = match.report.label, 0, 0
        self.draft = Draft(
            out, dataset_id or _default_id(options.rules, match.report.agent), options
        )

    def run(self) -> None:
        with contextlib.closing(self.draft):
            try:
                with contextlib.closing(self._match.play()) as games:
                    for game in in_order(games, self._deals):
                        with uninterrupted():
                            self.games, self.wins = self.games + 1, self.wins + game.won
                            if game.won or not self._wins_only:
                                self.draft.add(game)
            except (KeyboardInterrupt, SolitaireError):
                self._publish()
                raise
            self._publish()
        if not self.draft.published:
            raise SolitaireError(
                f"{self.label} won none of {self.games:,} games, so no dataset was written"
            )

    def summary(self) -> dict[str, Any]:
        match, options = self._match, self._match.options
        return {
            "format": DATASET_FORMAT,
            "version": __version__,
            "encoding": Encoding.version,
            "rules": options.rules.name or options.rules.to_dict(),
            "deals": span_of(self._deals) or list(self._deals),
            "agent": match.report.agent,
            "sees_stock": match.player.sees_stock,
            "seed": options.seed,
            "wins_only": self._wins_only,
            "complete": self.games == len(self._deals),
            "games": self.games,
            "wins": self.wins,
        }

    def _publish(self) -> None:
        description = (
            f"{'Wins' if self._wins_only else 'Games'} of {self._match.options.rules} by "
            f"{self.label}, which won {self.wins:,} of {self.games:,}. "
            "Masks are in infos['action_mask'], and each episode's options hold its deal."
        )
        with uninterrupted():
            self.draft.publish(
                algorithm_name=self.label, description=description, solitaire_env=self.summary()
            )


def _default_id(rules: Rules, agent: str) -> str:
    game, player = ("-".join(re.findall(r"\w+", text)) for text in (str(rules), Path(agent).name))
    # In a Minari id, -vN is the dataset's version, so an agent's own loses its hyphen.
    return f"solitaire/{game}/{re.sub(r'-(v[0-9]+)$', lambda v: '_' + v[1], player) or 'agent'}-v0"

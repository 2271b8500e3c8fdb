"""`solitaire dataset`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from solitaire_env import Rules, SolitaireError
from solitaire_env.deals import DEAL_SETS, TRAINING_DEALS, as_deals
from solitaire_env.support.checks import whole_number
from solitaire_env.support.extras import require_extra

from ..evaluation.text import labelled
from . import running
from .options import AsJson, GameName, RuleChanges, rules_from

_GAMES = 1000


def command(
    game: GameName,
    agent: Annotated[str, typer.Option("--agent", metavar="AGENT", help=running.AGENT_HELP)],
    games: Annotated[
        int | None,
        typer.Option(metavar="N", help="The first N training deals.", show_default=f"{_GAMES:,}"),
    ] = None,
    deals: Annotated[str | None, typer.Option(metavar="A:B", help=running.DEALS_HELP)] = None,
    dataset_id: Annotated[
        str | None,
        typer.Option(
            "--id", metavar="ID", help="Its name.", show_default="solitaire/GAME/AGENT-v0"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder of datasets.", show_default="Minari's own"),
    ] = None,
    wins_only: Annotated[bool, typer.Option("--wins-only", help="Keep only games won.")] = False,
    allow_test_deals: Annotated[
        bool, typer.Option("--allow-test-deals", help="Allow deals that scores are reported on.")
    ] = False,
    observation: Annotated[
        str, typer.Option(metavar=running.KIND_NAMES, help="The kind of observation to store.")
    ] = "flat",
    rule: RuleChanges = None,
    as_json: AsJson = False,
    seed: running.Seed = 0,
    workers: running.Workers = None,
    ray: running.RayAddress = None,
) -> None:
    """Write an agent's games as a Minari dataset, with masks, for offline RL."""
    rules = rules_from(game, rule)
    numbers = _choose_deals(games, deals, allow_test_deals)
    require_extra("datasets", "minari", "h5py")
    from ..evaluation.evaluate import EvalSettings
    from ..evaluation.named_player import name_player
    from ..jobs.datasets.collecting import Collection
    from ..jobs.datasets.store import default_root

    shown = running.on_terminal()
    settings = EvalSettings.checked(
        rules, numbers, seed=seed, workers=workers, ray=ray, progress=shown
    )
    with running.others_aside():
        named = name_player(agent, observation)
    name = dataset_id or _default_id(rules, named.name)
    collection = Collection(settings, named, observation, wins_only)
    try:
        with running.others_aside():
            collection.run(out or default_root(), name)
    finally:
        if (written := collection.written) is not None:
            summary = collection.summary()
            if as_json:
                sizes = {"episodes": written.episodes, "steps": written.steps}
                print(json.dumps(summary | {"id": name, "path": str(written.path)} | sizes))
            else:
                early = "" if summary["complete"] else f", and stopped short of {len(numbers):,}"
                where = f", with MINARI_DATASETS_PATH={out}" if out else ""
                print(
                    f"{labelled(named.name, named.sees_stock)} won {collection.wins:,} of "
                    f"{collection.games:,} games of {rules}{early}.\n"
                    f"Wrote {written.episodes:,} episodes, {written.steps:,} steps, to "
                    f'{written.path}\nLoad it with minari.load_dataset("{name}"){where}'
                )


def _choose_deals(games: int | None, deals: str | None, allow_test_deals: bool) -> Sequence[int]:
    if deals is None:
        return TRAINING_DEALS[: whole_number("--games", _GAMES if games is None else games, 1)]
    if games is not None:
        raise SolitaireError("give --games or --deals, not both")
    numbers, test = as_deals(deals), DEAL_SETS["test"]
    if numbers[0] in test and not allow_test_deals:
        raise SolitaireError(
            f"deals below {test.stop:,} are the test set, and training on them spoils its scores: "
            "use --games N, or insist with --allow-test-deals"
        )
    return numbers


def _default_id(rules: Rules, agent: str) -> str:
    game, player = ("-".join(re.findall(r"\w+", text)) for text in (str(rules), Path(agent).name))
    # In a Minari id, -vN is the dataset's version, so an agent's own loses its hyphen.
    return f"solitaire/{game}/{re.sub(r'-(v[0-9]+)$', lambda v: '_' + v[1], player) or 'agent'}-v0"

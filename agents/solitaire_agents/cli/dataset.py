"""`solitaire dataset`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..evaluation.defaults import DATASET_GAMES
from ..evaluation.text import labelled
from . import running
from .options import AsJson, GameName, RuleChanges, rules_from

if TYPE_CHECKING:
    from ..jobs.datasets.collecting import Collection


def command(
    game: GameName,
    agent: Annotated[str, typer.Option("--agent", metavar="AGENT", help=running.AGENT_HELP)],
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The first N training deals.", show_default=f"{DATASET_GAMES:,}"
        ),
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
    from ..evaluation.evaluate import EvalSettings
    from ..jobs.datasets.making import dataset_deals, new_collection

    rules, numbers = rules_from(game, rule), dataset_deals(games, deals, allow_test_deals)
    settings = EvalSettings.checked(
        rules, numbers, seed=seed, workers=workers, ray=ray, progress=running.on_terminal()
    )
    with running.others_aside():
        collection = new_collection(settings, agent, observation, wins_only, out, dataset_id)
    try:
        with running.others_aside():
            collection.run()
    finally:
        _print_summary(collection, as_json)


def _print_summary(collection: "Collection", as_json: bool) -> None:
    if (written := collection.written) is None:
        return
    summary, name, settings = collection.summary(), collection.dataset_id, collection.settings
    if as_json:
        sizes = {"episodes": written.episodes, "steps": written.steps}
        print(json.dumps(summary | {"id": name, "path": str(written.path)} | sizes))
        return
    early = "" if summary["complete"] else f", and stopped short of {len(settings.deals):,}"
    where = f", with MINARI_DATASETS_PATH={written.root}" if collection.root else ""
    print(
        f"{labelled(summary['agent'], summary['sees_stock'])} won {collection.wins:,} of "
        f"{collection.games:,} games of {settings.rules}{early}.\n"
        f"Wrote {written.episodes:,} episodes, {written.steps:,} steps, to {written.path}\n"
        f'Load it with minari.load_dataset("{name}"){where}'
    )

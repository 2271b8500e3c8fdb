"""`solitaire dataset`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..datasets.making import DEFAULT_GAMES, Collection, dataset_deals
from ..evaluation.options import Options
from . import running
from .options import AsJson, GameName, NetworkClasses, RuleChanges, network_classes, rules_from


def command(
    game: GameName,
    agent: Annotated[str, typer.Option("--agent", metavar="AGENT", help=running.AGENT_HELP)],
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The first N training deals.", show_default=f"{DEFAULT_GAMES:,}"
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
    ] = Options.observation,
    rule: RuleChanges = None,
    networks: NetworkClasses = None,
    as_json: AsJson = False,
    seed: running.Seed = Options.seed,
    workers: running.Workers = None,
    ray: running.RayAddress = None,
) -> None:
    """Write an agent's games as a Minari dataset, with masks, for offline RL."""
    rules, numbers = rules_from(game, rule), dataset_deals(games, deals, allow_test_deals)
    shown = sys.stderr.isatty()
    options = Options(rules, seed, observation, workers=workers, ray=ray, progress=shown)
    with running.stdout_to_stderr():
        classes = network_classes(networks)
        collection = Collection(agent, numbers, options, wins_only, out, dataset_id, classes)
    try:
        with running.stdout_to_stderr():
            collection.run()
    finally:
        draft, summary = collection.draft, collection.summary()
        if draft.published and as_json:
            sizes = {"episodes": draft.episodes, "steps": draft.steps}
            print(json.dumps(summary | {"id": draft.id, "path": str(draft.path)} | sizes))
        elif draft.published:
            early = "" if summary["complete"] else f", and stopped short of {len(numbers):,}"
            where = f", with MINARI_DATASETS_PATH={draft.root}" if out else ""
            print(
                f"{collection.label} won {collection.wins:,} of {collection.games:,} games of "
                f"{rules}{early}.\n"
                f"Wrote {draft.episodes:,} episodes, {draft.steps:,} steps, to {draft.path}\n"
                f'Load it with minari.load_dataset("{draft.id}"){where}'
            )

"""`solitaire train`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..importing import import_object
from ..loading import built_in
from ..storage.runs import BEST
from ..storage.weights import read_weights
from ..training.train import train
from . import running
from .options import GameName, NetworkClasses, RuleChanges, assignments, rules_from


def command(
    game: GameName,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", help="The whole run's time.", show_default="10")
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Or its steps.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", show_default="0")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run's folder.", show_default="a new one in runs/"),
    ] = None,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Go on with the run in --out, or begin it if there is none."),
    ] = False,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="graph|moves|mlp|search",
            help="The network, and the defaults that suit it. graph learns from the cards alone, "
            "moves scores each move from hand-made counts, mlp is a stock MLP, and search is the "
            "search agent's value network.",
            show_default="graph",
        ),
    ] = None,
    network: NetworkClasses = None,
    network_arg: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An argument of that class. May be repeated."),
    ] = None,
    algorithm: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:CLASS", help="Your own algorithm, in place of PPO."),
    ] = None,
    rule: RuleChanges = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change a hyperparameter, such as learning_rate, envs, batch or width. May be "
            "repeated. An unknown name lists them all.",
        ),
    ] = None,
    start_from: Annotated[
        str | None,
        typer.Option(metavar="AGENT", help="Fine-tune a shipped agent, a run or a model file."),
    ] = None,
    deals: Annotated[
        str | None,
        typer.Option(metavar="A:B", help="Train on these deals alone, such as 1048576:1049576."),
    ] = None,
    workers: Annotated[int, typer.Option(metavar="N", help="Processes that share the work.")] = 1,
    device: Annotated[str, typer.Option(metavar="NAME", help="cpu, cuda, mps or auto.")] = "cpu",
    threads: Annotated[int, typer.Option(metavar="N", help="Threads for torch in each.")] = 1,
) -> None:
    """Train an agent, keeping checkpoints and the best weights in a run's folder."""
    try:
        run = train(
            rules_from(game, rule),
            minutes=minutes,
            steps=steps,
            seed=seed,
            out=out,
            resume=resume,
            policy=policy,
            network=[import_object(source) for source in network or ()],
            network_kwargs=assignments("--network-arg", network_arg, "width=64"),
            algorithm=import_object(algorithm) if algorithm else None,
            hyperparameters=assignments("--set", changes, "learning_rate=0.001"),
            start_from=start_from,
            workers=workers,
            device=device,
            threads=threads,
            deals=deals,
        )
    except KeyboardInterrupt:
        running.note("stopped; add --resume to go on from the last checkpoint")
        raise
    if run is None:  # under torchrun, the first process reports
        return
    history, best = run.history, read_weights(run.path / BEST).card
    options = [word for change in rule or () for word in ("--rule", change)]
    options += [word for name in network or () for word in ("--network", name)]
    folder = os.path.join(".", run.path) if built_in(str(run.path)) else str(run.path)
    played, spent = history["steps"][-1], history["seconds"][-1] / 60
    print(
        f"{run.path}: {played:,.0f} steps in {spent:.1f} minutes. "
        f"The best weights won {best['validation']['win_rate']:.1%} of validation deals "
        f"{best['validation']['deals']}.\nNext: "
        + shlex.join(["solitaire", "evaluate", game, *options, "--agent", folder])
    )

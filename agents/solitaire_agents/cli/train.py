"""`solitaire train`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from ..registry import policies
from ..storage.runs import BEST
from ..storage.weights import read_weights
from ..training.train import NamedVariant, train
from . import running
from .options import GameName, RuleChanges, assignments, rules_from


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
        bool, typer.Option("--resume", help="Go on with a run, to its budget or a larger one.")
    ] = False,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="|".join(policies()),
            help="; ".join(f"{name} {row.recipe.summary}" for name, row in policies().items())
            + ".",
            show_default="moves",
        ),
    ] = None,
    rule: RuleChanges = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change a hyperparameter. May be repeated. "
            + " ".join(
                f"For {name}: {', '.join(vars(row.recipe()))}." for name, row in policies().items()
            ),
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
    device: Annotated[str, typer.Option(metavar="NAME", help="cpu, cuda, mps or auto.")] = "cpu",
    threads: Annotated[int, typer.Option(metavar="N", help="Threads for torch.")] = 1,
) -> None:
    """Train an agent, keeping checkpoints and the best weights in a run's folder."""
    rules: Any = NamedVariant(str(rules_from(game, None)), rules_from(game, rule))
    try:
        run = train(
            rules,
            minutes=minutes,
            steps=steps,
            seed=seed,
            out=out,
            resume=resume,
            policy=policy,
            hyperparameters=assignments("--set", changes, "learning_rate=0.001"),
            start_from=start_from,
            device=device,
            threads=threads,
            deals=deals,
        )
    except KeyboardInterrupt:
        running.note("stopped; add --resume to go on from the last checkpoint")
        raise
    history, best = run.history, read_weights(run.path / BEST).card
    rule_options = [word for change in rule or () for word in ("--rule", change)]
    played, spent = history["steps"][-1], history["seconds"][-1] / 60
    print(
        f"{run.path}: {played:,.0f} steps in {spent:.1f} minutes. "
        f"The best weights won {best['validation']['win_rate']:.1%} of validation deals "
        f"{best['validation']['deals']}.\nNext: "
        + shlex.join(["solitaire", "evaluate", game, *rule_options, "--agent", str(run.path)])
    )

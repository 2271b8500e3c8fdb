"""`solitaire evaluate`."""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import solitaire_env
from solitaire_env import SolitaireError

from ..evaluation.defaults import BATCH_SIZE, DEALS, REVIEW_STATES
from . import running
from .options import AsJson, GameName, RuleChanges, rules_from

if TYPE_CHECKING:
    from ..evaluation.compare import Comparison


def command(
    game: GameName,
    agents: Annotated[
        list[str],
        typer.Option("--agent", metavar="AGENT", help=f"{running.AGENT_HELP} Repeat to compare."),
    ],
    deals: Annotated[str, typer.Option(metavar="A:B", help=running.DEALS_HELP)] = DEALS,
    rule: RuleChanges = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row a deal: .csv, .json or .jsonl.")
    ] = None,
    records: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each game's moves, a record a line.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the results: .png, .svg or .pdf.")
    ] = None,
    review: Annotated[
        bool, typer.Option("--review", help="Have the solver find where games were thrown away.")
    ] = False,
    review_states: Annotated[
        int, typer.Option(metavar="N", help="A review's limit for each position.")
    ] = REVIEW_STATES,
    seed: running.Seed = 0,
    observation: Annotated[
        str,
        typer.Option(
            metavar=running.KIND_NAMES, help="For players that do not name their own kind."
        ),
    ] = "flat",
    max_episode_steps: Annotated[
        int | None, typer.Option(metavar="N", help="Steps a game.", show_default="the env id's")
    ] = None,
    batch_size: Annotated[
        int, typer.Option(metavar="N", help="Games that a policy plays at once.")
    ] = BATCH_SIZE,
    workers: running.Workers = None,
    ray: running.RayAddress = None,
) -> None:
    """Play fixed deals with one agent or several, and report win rates."""
    from ..evaluation.compare import Comparison
    from ..evaluation.evaluate import EvalSettings, Evaluation
    from ..evaluation.failures import PlayerError
    from ..evaluation.named_player import name_player, named_apart
    from ..evaluation.plot import check_plot_path
    from ..evaluation.rows import check_rows_path

    settings = EvalSettings.checked(
        rules_from(game, rule),
        deals,
        seed=seed,
        max_episode_steps=max_episode_steps,
        records=records is not None,
        review=review,
        review_states=review_states,
        batch_size=batch_size,
        workers=workers,
        ray=ray,
        progress=running.on_terminal(),
    )
    running.check_outputs(out, records, plot)
    if out is not None:
        check_rows_path(out)
    if plot is not None:
        check_plot_path(plot)

    evaluations, failures = [], []
    try:
        with running.others_aside():
            for named in named_apart([name_player(agent, observation) for agent in agents]):
                evaluations.append(Evaluation(settings, named))
                try:
                    evaluations[-1].run()
                except PlayerError as error:  # the other agents still get their turn
                    failures.append(str(error))
    finally:  # finished games are kept after Ctrl-C or a lost worker too
        reports = [evaluation.report() for evaluation in evaluations]
        if any(report.games for report in reports):
            comparison = Comparison({report.agent: report for report in reports})
            try:
                _write(comparison, out, records, plot)
            finally:
                print(_json_lines(comparison) if as_json else comparison)
    if failures:
        raise SolitaireError("; ".join(failures))


def _write(
    comparison: "Comparison", out: Path | None, records: Path | None, plot: Path | None
) -> None:
    if out is not None:
        comparison.save(out)
    if records is not None:
        reports = comparison.reports.values()
        solitaire_env.write_records(records, (r for report in reports for r in report.records))
    if plot is not None:
        comparison.plot(plot)


def _json_lines(comparison: "Comparison") -> str:
    """A line an agent, each with its differences from the agents before it."""
    lines = []
    for name, report in comparison.reports.items():
        if report.games:
            pairs = [dataclasses.asdict(pair) for pair in comparison.pairs if pair.first == name]
            lines.append(json.dumps(report.to_dict() | {"pairs": pairs}))
    return "\n".join(lines)

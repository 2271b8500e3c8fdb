"""`solitaire evaluate`."""

import contextlib
import dataclasses
import glob
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

from ..evaluation.compare import Comparison, warn_of_identical_runs
from ..evaluation.lineup import Lineup
from ..evaluation.options import DEFAULT_DEALS, Options
from ..evaluation.report import PlayerError
from ..figures import check_plot_path
from ..jobs.sending import STARTED, unchanged_modules
from . import running
from .options import AsJson, GameName, NetworkClasses, RuleChanges, network_classes, rules_from


def command(
    game: GameName,
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", metavar="AGENT", help=f"{running.AGENT_HELP} Repeat to compare."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME=AGENTS",
            help="The runs of one method, by commas or a pattern: mine='runs/mine-*'. Repeat to "
            "compare methods over seeds.",
        ),
    ] = None,
    networks: NetworkClasses = None,
    deals: Annotated[str, typer.Option(metavar="A:B", help=running.DEALS_HELP)] = DEFAULT_DEALS,
    puzzles: Annotated[
        bool,
        typer.Option("--puzzles", help="Make one move in each deal's puzzle: which merci wins?"),
    ] = False,
    rule: RuleChanges = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row a deal, as .csv, .json or .jsonl."),
    ] = None,
    records: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each game's moves, a record a line.")
    ] = None,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Keep the games in --out and --records, and play the rest. The agents must not "
            "have changed.",
        ),
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace --out and --records as a game ends.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the results: .png, .svg or .pdf.")
    ] = None,
    review: Annotated[
        bool, typer.Option("--review", help="Have the solver find where games were thrown away.")
    ] = False,
    review_states: Annotated[
        int, typer.Option(metavar="N", help="A review's limit for each position.")
    ] = Options.review_states,
    seed: running.Seed = Options.seed,
    observation: Annotated[
        str,
        typer.Option(
            metavar=running.KIND_NAMES, help="For players that do not name their own kind."
        ),
    ] = Options.observation,
    max_episode_steps: Annotated[
        int | None, typer.Option(metavar="N", help="Steps a game.", show_default="the env id's")
    ] = None,
    batch_size: Annotated[
        int, typer.Option(metavar="N", help="Games that a policy or a planner plays at once.")
    ] = Options.batch_size,
    workers: running.Workers = None,
    ray: running.RayAddress = None,
) -> None:
    """Play fixed deals with one agent or several, and report win rates."""
    arguments = locals() | {"records": records or False, "progress": sys.stderr.isatty()}
    entries = [*((None, agent) for agent in agents or ()), *_methods(methods or ()).items()]
    if not entries:
        raise SolitaireError("give --agent AGENT, or --method NAME=AGENTS")
    options = Options.from_arguments(rules_from(game, rule), arguments)
    running.check_outputs(out, records, plot)
    if plot is not None:
        check_plot_path(plot)

    with running.stdout_to_stderr():
        lineup = Lineup(entries, deals, options, network_classes(networks))
    unchanged = unchanged_modules(STARTED)  # a command's agents may share modules
    for match in lineup.matches:
        match.importable = {n: own or unchanged.get(n, "") for n, own in match.importable.items()}
    failures = []
    try:
        with running.stdout_to_stderr(), lineup.journal.writing():
            if lineup.games:
                running.note(f"{out or records} has {lineup.games:,} of the games already")
            for match in lineup.matches:
                try:
                    lineup.play_match(match)
                except PlayerError as error:  # the other agents still get their turn
                    failures.append(str(error))
    except KeyboardInterrupt:
        advice = "--resume goes on from here" if out or records else "--out would let it resume"
        running.note(f"stopped; {advice}")
        raise
    finally:  # finished games are shown after Ctrl-C, a lost worker or a failed write too
        if lineup.games:
            _show(Comparison(lineup.reports, lineup.groups), plot, as_json)
    if failures:
        raise SolitaireError("; ".join(failures))


def _methods(options: Sequence[str]) -> dict[str, list[str]]:
    """The agents of each NAME=AGENTS. Patterns are expanded here, as a shell leaves them alone."""
    methods: dict[str, list[str]] = {}
    for option in options:
        name, _, listed = (part.strip() for part in option.partition("="))
        agents = (
            [listed] if os.path.exists(listed) else re.findall(r"[^,\s](?:[^,]*[^,\s])?", listed)
        )
        if not name or not agents:
            raise SolitaireError(
                f"--method takes NAME=AGENTS, such as mine=runs/a,runs/b, not {brief(option)}"
            )
        for agent in agents:
            is_pattern = glob.escape(agent) != agent and not os.path.exists(agent)
            found = sorted(glob.glob(os.path.expanduser(agent))) if is_pattern else [agent]
            if not found:
                raise SolitaireError(f"--method {name}: nothing matches {agent}")
            methods.setdefault(name, []).extend(found)
    return methods


def _show(comparison: Comparison, plot: Path | None, as_json: bool) -> None:
    with contextlib.suppress(BrokenPipeError):  # which must not hide a failure
        print("\n".join(_json_lines(comparison)) if as_json else comparison)
    with running.stdout_to_stderr():
        if as_json:  # the table says so itself
            warn_of_identical_runs(comparison)
        if plot is not None:
            comparison.plot(plot)


def _json_lines(comparison: Comparison) -> Iterator[str]:
    """A line an agent, then a line a method, each with its differences from those before it."""

    def line(name: str | None, summary: dict[str, Any]) -> str:
        pairs = [dataclasses.asdict(pair) for pair in comparison.pairs if pair.first == name]
        return json.dumps(summary | {"pairs": pairs})

    for name, report in comparison.reports.items():
        if report.games:
            yield line(None if comparison.groups else name, report.to_dict())
    if comparison.groups:
        yield from (line(name, method.to_dict()) for name, method in comparison.methods.items())

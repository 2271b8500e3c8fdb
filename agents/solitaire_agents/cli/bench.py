"""`solitaire bench`."""

import json
import os
import platform
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from solitaire_env.support.checks import finite_number, one_of, whole_number

from . import running
from .bench_measures import PARTS, has_peer
from .options import AsJson


def command(
    parts: Annotated[
        list[str] | None,
        typer.Option(
            "--part",
            metavar="NAME",
            help="steps, batch, start, memory, scaling, training or all. May be repeated.",
            show_default="the first four",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(metavar="N", help="Turns to take the median of.")] = 9,
    seconds: Annotated[float, typer.Option(metavar="S", help="The length of a turn.")] = 0.2,
    as_json: AsJson = False,
) -> None:
    """Measure speed, start-up time and memory, beside OpenSpiel's solitaire and CartPole."""
    asked = [one_of("--part", part, [*PARTS, "all"]) for part in parts or list(PARTS)[:4]]
    rounds = whole_number("--rounds", rounds, 1, 10_000)
    seconds = finite_number("--seconds", seconds, positive=True)
    names = [name for name in PARTS if name in asked or "all" in asked]
    if "steps" in names and not has_peer():
        running.note('no ratios without OpenSpiel: run pip install ".[bench]" in a checkout')
    if not as_json:
        print(f"{_processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in names:
        for result in PARTS[name](rounds, seconds):
            print(json.dumps(result) if as_json else _line(result), flush=True)


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    found = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return found[1] if found else platform.processor() or platform.machine()


def _line(result: dict[str, Any]) -> str:
    value = f"{result['value']:,.{0 if result['unit'] == 'steps/s' else 2}f}"
    line = f"{result['game'] or 'any game':18}{result['what']:37}{value:>11} {result['unit']}"
    if "ratio" in result:
        line += f"{result['ratio']:7.2f}x {result['against']} ({result['against_value']:,.0f})"
    return line

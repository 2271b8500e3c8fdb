"""What the commands that run over many deals share."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from solitaire_env import SolitaireError
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.support.files import check_writable

Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Processes to use, or threads for a text player.",
        show_default="every core",
    ),
]
RayAddress = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT or auto."),
]
Seed = Annotated[int, typer.Option(metavar="S", help="Seeds the agents that use chance.")]
KIND_NAMES = "|".join(KINDS)
DEALS_HELP = "A:B (which excludes B), test or validation."
AGENT_HELP = (
    "A built-in's name, a run's folder, a model file, a file of records, FILE.py:object or "
    "module:object."
)


def note(message: object) -> None:
    print(f"solitaire: {' '.join(str(message).split())}", file=sys.stderr)


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what players and Ray print off standard output, and give warnings a line each."""
    with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.showwarning = lambda message, *details, **more: note(message)
        yield


def check_outputs(*paths: Path | None) -> None:
    """Refuse before a long run what could not be written after it."""
    given = [path for path in paths if path is not None]
    if len({path.resolve() for path in given}) < len(given):
        raise SolitaireError("two outputs name the same file")
    for path in given:
        check_writable(path)

"""The `solitaire` command. Each subcommand is the function `command` of a module here."""

import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from solitaire_env import SolitaireError, __version__
from solitaire_env.support.extras import MissingExtraError

from ..jobs.interrupts import stopping_as_ctrl_c
from . import analyse, bench, dataset, evaluate, play, replay, review, show, solve, train
from .running import note


def _app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback(invoke_without_command=True)
    def solitaire(
        context: typer.Context,
        version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        """Train, evaluate, solve and play Fortress of Mercy and Marie Rose."""
        if context.invoked_subcommand is None:
            print(__version__ if version else context.get_help())

    for module in (train, evaluate, solve, review, analyse, show, play, replay, dataset, bench):
        app.command(module.__name__.rpartition(".")[2])(module.command)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    with stopping_as_ctrl_c() as signals:
        try:
            status = _run(list(sys.argv[1:] if arguments is None else arguments))
        except KeyboardInterrupt:
            status = 128 + (signals[0] if signals else signal.SIGINT)
    if (error := _flush_output()) and not status and not isinstance(error, BrokenPipeError):
        note(f"standard output: {error.strerror}")
        return 2
    return status


def _flush_output() -> OSError | None:
    try:
        print(end="", flush=True)
    except OSError as error:
        # The interpreter flushes once more as it exits, and must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return error
    return None


def _run(arguments: list[str]) -> int:
    # Calling the app would let Typer turn a closed pipe into status 1, and any signal into 130.
    command = typer.main.get_command(_app())
    try:
        with command.make_context("solitaire", arguments) as context:
            return command.invoke(context) or 0
    except typer.Exit as request:
        return request.exit_code
    except BrokenPipeError:  # as under `| head`
        return 0
    except (SolitaireError, MissingExtraError) as error:
        note(error)
    except OSError as error:
        place = error.filename or (_flush_output() and "standard output")
        note(f"{place}: {error.strerror}" if place else error)
    except Exception as error:
        # Click's usage errors, whose class moves between versions of Typer.
        if not hasattr(error, "format_message"):
            raise
        note(error.format_message())
    return 2

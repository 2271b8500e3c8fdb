"""The `solitaire` command. Each subcommand is the function `command` of a module here."""

import os
import sys
from collections.abc import Sequence

import typer

from solitaire_env import SolitaireError, __version__
from solitaire_env.support.extras import MissingExtraError

from . import bench, dataset, evaluate, play, replay, review, show, solve, train

__all__ = ["main"]


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback(invoke_without_command=True)
    def solitaire(
        context: typer.Context,
        version: bool = typer.Option(
            False, "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ) -> None:
        """Train, evaluate, solve and play Fortress of Mercy and Marie Rose."""
        if context.invoked_subcommand is None:
            print(context.get_help())

    for module in (train, evaluate, solve, review, show, play, replay, dataset, bench):
        app.command(module.__name__.rpartition(".")[2])(module.command)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        return _app()(arguments, prog_name="solitaire", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:  # as under `| head`; the flush at exit must not raise it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (SolitaireError, MissingExtraError) as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except Exception as error:
        # Click's usage errors, whose class moves between versions of Typer.
        if not hasattr(error, "format_message"):
            raise
        message = error.format_message()
    print(f"solitaire: {' '.join(message.split())}", file=sys.stderr)
    return 2

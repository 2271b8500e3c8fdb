"""`solitaire play`."""

import contextlib
import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer

from solitaire_env import Game, SolitaireError
from solitaire_env.deals import TRAINING_DEALS

from .options import Deal, NetworkClasses, RuleChanges, network_classes, rules_from, start_game
from .records import RecordNumber, recorded_games
from .running import AGENT_HELP, check_outputs
from .session import PlaySession, SaveFile

_SHORT_DEALS = range(TRAINING_DEALS.start, 10**7)  # unreserved, and easy to type again


def command(
    game: Annotated[
        str | None,
        typer.Argument(metavar="GAME", help="marie-rose, fortress-of-mercy or another preset."),
    ] = None,
    deal: Deal = None,
    board: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A text board or a JSON position.")
    ] = None,
    rule: RuleChanges = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Go on with a saved game, or any record.")
    ] = None,
    number: RecordNumber = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the game here after every move.")
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"Who gives hints. {AGENT_HELP}",
            show_default="search in the two main games, else greedy",
        ),
    ] = None,
    networks: NetworkClasses = None,
) -> None:
    """Play in the terminal, from a random deal unless one is given."""
    if Path("-") in (board, resume):
        raise SolitaireError("play reads its moves from standard input: name a file instead of -")
    check_outputs(save)
    path = save or resume
    home = SaveFile(path) if path else None  # before the file is read, so that no change is missed
    if resume is None:
        start, count = _new_game(game, deal, board, rule, number), 0
    else:
        if board is not None or rule:
            raise SolitaireError("--resume takes its rules and its cards from the record")
        start, _, _, count = next(recorded_games(resume, deal, number))
        if game is not None and start.rules.name not in (None, rules_from(game, None).name):
            raise SolitaireError(f"{resume} is a game of {start.rules}, not {game}")
    # Saving may replace the file that is resumed, unless it holds other games too.
    is_new = not (path and path.exists())
    if path and not is_new and not (resume and count == 1 and path.samefile(resume)):
        if save is not None:
            raise SolitaireError(f"{save} exists: --resume it, or --save to another file")
        home = None

    usual = "search" if start.rules.name in ("fortress-of-mercy", "marie-rose") else "greedy"
    classes = network_classes(networks)
    session = PlaySession(start, agent or usual, classes, home, autosave=save is not None)
    if agent is not None:
        session.player(agent)
    if home and is_new:
        home.write(start)
    _converse(session)


def _new_game(
    game: str | None, deal: int | None, board: Path | None, rule: RuleChanges, number: int | None
) -> Game:
    if game is None:
        raise SolitaireError("name a GAME, such as marie-rose, or give --resume FILE")
    if number is not None:
        raise SolitaireError("--record picks a game from the file of --resume")
    if deal is None and board is None:
        deal = secrets.choice(_SHORT_DEALS)
    return start_game(rules_from(game, rule), deal, board)


def _converse(session: PlaySession) -> None:
    typed = sys.stdin.isatty()
    if typed:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 (gives `input` its line editing and history)
    session.show()
    print("Type a move such as 3 7 or 3 f, or help.")
    try:
        while not session.over:
            try:
                line = input("> ")
            except UnicodeDecodeError:
                print("That line is not text in this terminal's encoding.")
                continue
            line = line.encode(errors="replace").decode()  # undecodable bytes cannot be printed
            if not typed:
                print(line)
            session.take(line)
    except EOFError:
        print()
    finally:
        if not session.over:
            session.leave()

"""A game in the terminal, and what each typed line does to it."""

import json
import os
import textwrap
from collections.abc import Callable
from pathlib import Path

import solitaire_env
from solitaire_env import Game, SolitaireError, write_records
from solitaire_env.game import rewound
from solitaire_env.support.extras import MissingExtraError
from solitaire_env.support.files import check_writable

from ..jobs.interrupts import Terminated, uninterrupted
from ..loading import Networks, as_player
from ..players.base import Player
from ..storage.locks import sole_writer
from .terminal import print_board, standing_of, title_of
from .typed_moves import play_typed

HELP = """\
Each pile is a row, with its playable card on the right.
  3 7          pile 3 to pile 7: the card or the run that fits    t3-t7, t3-t7x4
  3 7 2        the top two cards of pile 3 to pile 7              t3-t7x2
  3 f          pile 3 to a foundation                             t3-f
{stock}{merci}\
  moves        list the legal moves
  hint [AGENT] ask an agent; Enter then plays its move
  solve        can this still be won?
  undo [N]     take back one move, N moves, or all
  board        show the board again
  save [FILE]  save the game, to go on with: solitaire play --resume FILE
  quit"""
_STOCK_HELP = """\
  d            draw a card from the stock                         draw
  w 7, w f     the waste's card to pile 7, or to a foundation     w-t7, w-f
"""
_MERCI_HELP = """\
  m 7S 4       the merci: 7S, buried or not, to the top of pile 4 merci:7S-t4
"""


class SaveFile:
    """A saved game, which replaces only what was there at first or what it wrote itself.

    Two `play`s may so read one file, and neither can overwrite what the other has saved.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._known = self._stamp()

    @property
    def changed(self) -> bool:
        """Whether something else has written to the file."""
        return self._stamp() not in (None, self._known)

    def write(self, game: Game) -> None:
        refusal = f"something else has written to {self.path}: save to another file"
        check_writable(self.path)
        with sole_writer(self.path, refusal):
            if self.changed:
                raise SolitaireError(refusal)
            write_records(self.path, game)
            self._known = self._stamp()

    def _stamp(self) -> tuple[int, int, int] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size


class PlaySession:
    """`home` is where a bare `save` writes. With `autosave`, every change is written there."""

    def __init__(
        self, game: Game, agent: str, network: Networks, home: SaveFile | None, *, autosave: bool
    ) -> None:
        self.game = game
        self.over = False
        self._agent, self._network = agent, network
        self._players: dict[str, Player] = {}
        self._home = home
        self._autosave = autosave
        self._saved = game.history
        self._offer: str | None = None  # what Enter stands for, straight after a hint
        self._asked: tuple[str, str] | None = None  # a command that waits to be typed again
        self._commands: dict[str, Callable[[str], None]] = {
            "help": self._help,
            "moves": self._list_moves,
            "hint": self._hint,
            "solve": self._solve,
            "undo": self._undo,
            "board": lambda _: self.show(),
            "save": self._save,
            "quit": self._quit,
        }

    def take(self, line: str) -> None:
        """Act on one line. Whatever goes wrong is said, and the game stays as it was."""
        line, self._offer = line.strip() or self._offer or "", None
        word, _, rest = " ".join(line.split(maxsplit=1)).partition(" ")
        name = _SHORT_NAMES.get(word.lower(), word.lower())
        if self._asked != (name, rest):
            self._asked = None
        try:
            if name in self._commands:
                self._commands[name](rest)
            elif line:
                play_typed(self.game, line)
                self._changed()
        except (ValueError, MissingExtraError) as error:
            print(error)
        except OSError as error:
            print(f"{error.filename}: {error.strerror}" if error.filename else error)
        except Terminated:
            raise
        except KeyboardInterrupt:
            print("\nStopped.")

    def show(self) -> None:
        print(f"\n{title_of(self.game)}")
        print_board(str(self.game))
        print(standing_of(self.game) + " You may undo." * (self.game.outcome == "lost"))

    def player(self, name: str) -> Player:
        if name not in self._players:
            self._players[name] = as_player(name, network=self._network)
        return self._players[name]

    def leave(self) -> None:
        """End without `quit`, handing over any moves that are in no file."""
        if self._unsaved():
            print("\nThe game was not saved. Put this line in a file for --resume:")
            print(json.dumps(self.game.to_record()))

    def _changed(self) -> None:
        try:
            if self._autosave and self._home:
                self._write(self._home)
        finally:
            self.show()

    def _unsaved(self) -> bool:
        return self.game.history != self._saved

    def _confirmed(self, name: str, rest: str, warning: str) -> bool:
        if self._asked is None:
            self._asked = name, rest
            print(warning)
            return False
        return True

    def _write(self, file: SaveFile) -> None:
        with uninterrupted():
            file.write(self.game)
            self._saved = self.game.history

    def _help(self, _: str) -> None:
        rules = self.game.rules
        stock, merci = _STOCK_HELP * bool(rules.stock_size), _MERCI_HELP * bool(rules.merci)
        print(HELP.format(stock=stock, merci=merci))

    def _list_moves(self, _: str) -> None:
        legal = self.game.legal_moves
        tokens = " ".join(str(move) for move in legal if move.kind != "merci")
        mercis = sum(move.kind == "merci" for move in legal)
        if tokens or not mercis:
            print(textwrap.fill(tokens or "There is no legal move.", 80, break_on_hyphens=False))
        if mercis:
            print(f"{'And' if tokens else 'Only'} the merci, in {mercis} ways.")

    def _hint(self, name: str) -> None:
        name = name or self._agent
        player = self.player(name)
        self._offer = str(player.hint(self.game.copy()))
        self._agent = name
        peeks = player.sees_stock and self.game.position()["stock"]
        adviser = f"{name}, which sees the stock," if peeks else name
        print(f"{adviser} suggests {self._offer}. Enter plays it.")

    def _solve(self, _: str) -> None:
        print("Searching; Ctrl-C stops.", flush=True)
        result = solitaire_env.solve(self.game)
        answer = {
            "winnable": f"It can be won; the solver's way takes {len(result.moves):,} moves.",
            "unwinnable": "It can no longer be won." if self.game.history else "It cannot be won.",
            "unknown": "The solver could not tell in time.",
        }[result.verdict]
        print(answer + " The solver saw the stock." * result.saw_stock)

    def _undo(self, count: str) -> None:
        played = len(self.game.history)
        moves = str(played) if count.lower() == "all" else count or "1"
        if not moves.isdecimal() or int(moves) > played:
            raise SolitaireError(f"undo takes a number of moves, or all: {played} can be undone")
        self.game = rewound(self.game, played - int(moves))
        self._changed()

    def _save(self, name: str) -> None:
        home = self._home
        file = SaveFile(Path(os.path.expanduser(name.strip("\"'")))) if name else home
        if file is None:
            raise SolitaireError("name a file, as in: save game.json")
        if home and os.path.realpath(file.path) == os.path.realpath(home.path) and not home.changed:
            file = home
        elif name and file.path.exists():
            warning = f"{file.path} exists. Save again to replace it."
            if not self._confirmed("save", name, warning):
                return
        self._write(file)
        if not (self._autosave and home) or home.changed:
            self._home = file
        print(f"Saved {file.path}.")

    def _quit(self, rest: str) -> None:
        warning = "The game is not saved. Type save FILE, or quit again to leave it."
        self.over = not self._unsaved() or self._confirmed("quit", rest, warning)


_SHORT_NAMES = {"?": "help", "h": "hint", "u": "undo", "b": "board", "q": "quit", "exit": "quit"}

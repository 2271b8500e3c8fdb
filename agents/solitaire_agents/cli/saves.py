"""The file that a game in the terminal is saved to."""

from pathlib import Path

from solitaire_env import Game, SolitaireError, write_records
from solitaire_env.support.files import check_writable

from ..storage.locks import sole_writer


class SaveFile:
    """Replaces only what was there when it was made, or what it wrote itself.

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

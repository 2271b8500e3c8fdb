"""Where `human` mode shows its frames: a notebook cell, a window or the terminal."""

import base64
import contextlib
import sys
from typing import Any, TypeAlias

from ..moves import Move
from ..rules import Rules
from .scene import compose
from .shapes import Scene
from .svg import to_html
from .text import draw_text

#: Each can `show` and `close`. It is `animated` if a frame replaces the one before.
Screen: TypeAlias = "Cell | Window | Terminal"


def open_screen() -> Screen:
    """The best that this process has."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return Cell(ipython.get_ipython())
    with contextlib.suppress(ImportError):
        import tkinter

        with contextlib.suppress(tkinter.TclError):  # there is no display
            return Window(tkinter.Tk())
    return Terminal()


class Cell:
    """One picture in each notebook cell that renders, replaced by each new frame."""

    animated = True

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cell: int | None = None
        self._handle: Any = None

    def show(self, rules: Rules, position: dict[str, Any], last_move: Move | None) -> None:
        from IPython.display import display

        wide, narrow = (compose(rules, position, last_move, narrow=n) for n in (False, True))
        picture = {"text/html": to_html(wide, narrow), "image/png": _png(wide)}
        if self._cell == self._shell.execution_count:
            self._handle.update(picture, raw=True)
        else:
            self._cell = self._shell.execution_count
            self._handle = display(picture, raw=True, display_id=True)

    def close(self) -> None:
        self._cell = None


class Window:
    """A Tk window. Once its user has closed it, frames go nowhere and the program runs on."""

    def __init__(self, root: Any) -> None:
        import tkinter

        self.animated = True
        self._root = root
        self._picture = tkinter.PhotoImage(master=root)
        tkinter.Label(root, image=self._picture, borderwidth=0).pack()
        root.resizable(False, False)
        root.protocol("WM_DELETE_WINDOW", self.close)

    def show(self, rules: Rules, position: dict[str, Any], last_move: Move | None) -> None:
        if self.animated:
            self._root.title(str(rules))
            self._picture.configure(data=_png(compose(rules, position, last_move)))
            self._root.update()

    def close(self) -> None:
        if self.animated:
            self.animated = False
            self._root.destroy()


class Terminal:
    """Text, redrawn in place on a terminal and printed frame after frame to anything else."""

    def __init__(self) -> None:
        self.animated = sys.stdout is not None and sys.stdout.isatty()

    def show(self, rules: Rules, position: dict[str, Any], last_move: Move | None) -> None:
        clear = "\x1b[H\x1b[J" if self.animated else ""
        print(f"{clear}{draw_text(rules, position, last_move)}\n", flush=True)

    def close(self) -> None:
        pass


def _png(scene: Scene) -> str:
    """In base 64. Pillow is imported only once there is something to draw."""
    from .raster import to_png

    return base64.b64encode(to_png(scene)).decode()

"""Where `human` mode shows its frames: a notebook cell, a window or the terminal."""

import base64
import contextlib
import sys
import time
from typing import Any, TypeAlias

from ..moves import Move
from ..rules import Rules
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

        from .raster import draw_png
        from .svg import draw_html

        picture = {
            "text/html": draw_html(rules, position, last_move),
            "image/png": base64.b64encode(draw_png(rules, position, last_move)).decode(),
        }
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
        from .raster import draw_png

        if self.animated:
            self._root.title(str(rules))
            self._picture.configure(data=base64.b64encode(draw_png(rules, position, last_move)))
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


class Pacer:
    """Keeps frames far enough apart to be watched."""

    def __init__(self) -> None:
        self._due = 0.0

    def wait(self, fps: float) -> None:
        time.sleep(max(0, self._due - time.monotonic()))
        self._due = time.monotonic() + 1 / fps

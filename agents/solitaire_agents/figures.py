"""Matplotlib figures made without pyplot, which open no window and show once in a notebook."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from solitaire_env import SolitaireError
from solitaire_env.support.extras import require_extra
from solitaire_env.support.files import PathLike, atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    require_extra("plots", "matplotlib")
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            out = io.BytesIO()
            self.savefig(out, format="png")
            return out.getvalue()

    return NotebookFigure(figsize=(width, height), layout="constrained")


def check_plot_path(path: PathLike) -> str:
    """The picture's format, from the file's ending."""
    require_extra("plots", "matplotlib")
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise SolitaireError(f"plots are saved as .png, .svg or .pdf, and {path} is none of them")
    return kind


def figure_bytes(figure: "Figure", path: PathLike) -> bytes:
    """The picture in the format that a file's ending names."""
    figure.savefig(out := io.BytesIO(), format=check_plot_path(path), dpi=150)
    return out.getvalue()


def save_figure(figure: "Figure", path: PathLike) -> None:
    data = figure_bytes(figure, path)
    with atomic_write(path) as file:
        file.write(data)

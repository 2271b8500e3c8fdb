"""Matplotlib figures made without pyplot, which open no window and show once in a notebook."""

import io
from typing import TYPE_CHECKING

from solitaire_env.support.extras import require_extra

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

"""Notebook widgets: play a game by clicking, or step through a record."""

from .._lazy import require_extra as _require_extra

_require_extra("notebooks", "anywidget")

from ._play import PlayWidget  # noqa: E402
from ._replay import ReplayWidget  # noqa: E402

__all__ = ["PlayWidget", "ReplayWidget"]

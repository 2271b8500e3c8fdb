"""Notebook widgets: play a game by clicking, or step through a record."""

from ..support.extras import require_extra as _require_extra

_require_extra("notebooks", "anywidget")

from .playing import PlayWidget  # noqa: E402
from .replaying import ReplayWidget  # noqa: E402

__all__ = ["PlayWidget", "ReplayWidget"]

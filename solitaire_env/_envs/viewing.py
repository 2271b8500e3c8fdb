"""What `render` does, for both envs."""

from typing import Any

from .._checks import one_of
from .._moves import Move
from .._render.text import draw_text
from .._rules import Rules

RENDER_MODES = ["ansi", "rgb_array", "human"]
RENDER_FPS = 4


class Viewer:
    """Draws positions in one render mode. Nothing is set up before the first frame."""

    def __init__(self, rules: Rules, mode: str | None) -> None:
        self._rules = rules
        self._mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)

    def show(self, position: dict[str, Any], last_move: Move | None) -> Any:
        return draw_text(self._rules, position, last_move)

    def close(self) -> None:
        pass

"""What `render` does, for both envs."""

from typing import Any

from ..moves import Move
from ..render.screens import Pacer, Screen, open_screen
from ..render.text import draw_text
from ..rules import Rules
from ..support.checks import one_of

RENDER_MODES = ["ansi", "rgb_array", "human"]
RENDER_FPS = 4


class Viewer:
    """Draws positions in one render mode. Nothing is set up before the first frame."""

    def __init__(self, rules: Rules, mode: str | None) -> None:
        self._rules = rules
        self._mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self._screen: Screen | None = None
        self._pacer = Pacer()

    def show(
        self, position: dict[str, Any], last_move: Move | None, fps: float = RENDER_FPS
    ) -> Any:
        if self._mode == "ansi":
            return draw_text(self._rules, position, last_move)
        if self._mode == "rgb_array":
            from ..render.raster import draw_array

            return draw_array(self._rules, position, last_move)
        self._screen = self._screen or open_screen()
        if self._screen.animated:
            self._pacer.wait(fps)
        self._screen.show(self._rules, position, last_move)
        return None

    def close(self) -> None:
        if self._screen:
            self._screen.close()
            self._screen = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A window cannot be copied: the copy opens its own.
        return Viewer, (self._rules, self._mode)

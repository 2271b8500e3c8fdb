"""What `render` does, for both envs."""

import time
from typing import Any

import numpy as np

from ..moves import Move
from ..render.scene import compose
from ..render.screens import Screen, open_screen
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
        self._next_frame = 0.0  # the earliest time at which it may be shown

    def show(self, position: dict[str, Any], last_move: Move | None, fps: float) -> Any:
        if self._mode == "ansi":
            return draw_text(self._rules, position, last_move)
        if self._mode == "rgb_array":
            from ..render.raster import to_image

            return np.array(to_image(compose(self._rules, position, last_move)))
        self._screen = self._screen or open_screen()
        if self._screen.animated:
            time.sleep(max(0, self._next_frame - time.monotonic()))
            self._next_frame = time.monotonic() + 1 / fps
        self._screen.show(self._rules, position, last_move)
        return None

    def close(self) -> None:
        if self._screen:
            self._screen.close()
            self._screen = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A window cannot be copied: the copy opens its own.
        return Viewer, (self._rules, self._mode)

"""What the two widgets share. The page shows what `_view` says, and reports what is clicked."""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import anywidget
import traitlets

from ..errors import SolitaireError
from ..game import Game
from ..render.raster import to_png
from ..render.shapes import Scene
from ..render.svg import to_svg
from ..support.checks import brief

GameLike: TypeAlias = Game | Mapping[str, Any]


class Button(NamedTuple):
    action: str
    label: str
    enabled: bool = True
    pressed: bool | None = None
    #: What to say while Python works on it.
    busy: str = ""


class TableWidget(anywidget.AnyWidget):
    """A picture of a card table, with buttons and a line of text under it."""

    _esm = Path(__file__).with_name("table.js").read_text("utf-8")
    _css = Path(__file__).with_name("table.css").read_text("utf-8")
    _view = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self._message = ""
        self._drawn = 0
        self.on_msg(self._receive)

    def _act(self, event: dict[str, Any]) -> None:
        """Do what was clicked."""
        raise NotImplementedError

    def _describe(self) -> tuple[Scene, list[Button], dict[str, Any]]:
        """The picture, the buttons, and what else the page needs."""
        raise NotImplementedError

    def _receive(self, _widget: object, event: dict[str, Any], _buffers: object) -> None:
        # Jupyter hides what a message handler raises, so the widget has to say it.
        try:
            self._act(event)
        except SolitaireError as error:
            self._message = sentence(str(error))
        except KeyboardInterrupt:
            self._message = "Interrupted."
        except Exception as error:
            self._message = f"{type(error).__name__}: {error}"
        self._refresh()

    def _refresh(self) -> None:
        self._scene, buttons, more = self._describe()
        self._drawn += 1
        self._view = {
            "number": self._drawn,  # an equal view would not be sent, and the page waits for one
            "svg": to_svg(self._scene),
            "description": self._scene.description,
            "width": self._scene.width,
            "height": self._scene.height,
            "message": self._message,
            "buttons": [button._asdict() for button in buttons],
            **more,
        }

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """With a picture, for viewers that have no kernel."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        picture = base64.b64encode(to_png(self._scene)).decode()
        return {**data, "text/plain": repr(self), "image/png": picture}, metadata

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def as_game(game: GameLike) -> Game:
    """A game of the widget's own."""
    if isinstance(game, Game):
        return game.copy()
    if isinstance(game, Mapping):
        return Game.from_record(game)
    raise SolitaireError(
        f'expected a Game, such as Game.from_deal("marie-rose", 1), or a record, not {brief(game)}'
    )


def method_or_callable(name: str, value: Any, method: str) -> Callable[[Game], Any] | None:
    """An agent's method, or a function that does the same."""
    found = getattr(value, method, value)
    if value is not None and not callable(found):
        raise SolitaireError(
            f"{name} must be a function of a game, or an object with a {method} method, "
            f"not {brief(value)}"
        )
    return found


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")

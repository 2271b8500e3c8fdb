"""What the two widgets share. The page shows what `_view` says, and reports what is done."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import anywidget
import traitlets
from IPython.display import display

from ..errors import SolitaireError
from ..game import Game
from ..render.layout import Layout, Places
from ..render.marks import Arrow, Remark, draw_arrows
from ..render.scene import compose
from ..render.shapes import Scene
from ..render.svg import to_svg
from .hand import Hand
from .still import still_html, still_png
from .words import name_last_move, sentence


class Button(NamedTuple):
    action: str
    label: str
    enabled: bool = True
    pressed: bool | None = None
    #: What to say while Python works on it.
    busy: str = ""
    #: The longest label that it ever has. It keeps room for that, so that no button moves.
    longest: str = ""


class Description(NamedTuple):
    """What a widget shows."""

    game: Game
    arrows: list[Arrow]
    buttons: list[Button]
    #: What a still picture of it says.
    notice: str
    #: What else its part of the page needs.
    more: dict[str, Any]
    hand: Hand | None = None
    #: Given the table's layout, the picture that goes under it and what the page needs of that.
    curve: Callable[[Layout], tuple[Scene, dict[str, Any]]] | None = None
    remarks: Callable[[Places], Iterable[Remark]] | None = None


def _joined(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in names)


def _for_page(scene: Scene) -> dict[str, Any]:
    size = {"width": scene.width, "height": scene.height}
    return {"svg": to_svg(scene), "description": scene.description, **size}


class TableWidget(anywidget.AnyWidget):
    """A picture of a card table, with buttons and a line of text under it."""

    _esm = _joined("board.js", "controls.js", "replay.js", "table.js")
    _css = _joined("table.css")
    _view = traitlets.Dict().tag(sync=True)
    #: The page finds the widget's outputs by `_id`, and keeps their still picture equal to this.
    _still = traitlets.Unicode().tag(sync=True)
    _id = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self._id, self._message = self.model_id, ""
        self._scene: Scene
        self._acting = False
        self.on_msg(self._receive)

    def _act(self, event: dict[str, Any]) -> None:
        """Do what was asked for on the page."""
        raise NotImplementedError

    def _describe(self) -> Description:
        raise NotImplementedError

    # Jupyter hides what a message handler raises, so these two have to show it.

    def _receive(self, _widget: object, event: dict[str, Any], _buffers: object) -> None:
        self._acting = True
        try:
            self._act(event)
        except (Exception, KeyboardInterrupt) as error:
            self._message = failure(error)
        self._acting = False
        self._refresh(event.get("action"))

    def _refresh(self, answered: str | None = None) -> None:
        if self._acting:
            return
        try:
            view = self._draw(self._describe())
        except (Exception, KeyboardInterrupt) as error:
            if not self._view:
                raise
            view = self._view | {"message": failure(error)}
        # An equal view would not be sent, and the page waits for one.
        self._view = view | {"number": self._view.get("number", 0) + 1, "answered": answered}

    def _draw(self, shown: Description) -> dict[str, Any]:
        """The view, in both layouts: each page that shows the widget has a width of its own."""
        game, position, last_move = shown.game, shown.game.position(), shown.game._last_move()
        name = name_last_move(game) if last_move else ""
        stills, boards = [], []
        for narrow in (False, True):
            places = Places(game.rules, position, narrow)
            scene = compose(game.rules, position, last_move, narrow=narrow, move_name=name)
            remarks = [*shown.remarks(places)] if shown.remarks else []
            scene.items += draw_arrows(places, shown.arrows, remarks)
            curve, more = shown.curve(places.layout) if shown.curve else (None, {})
            stills.append(scene.above(curve) if curve else scene)
            # What is in hand is marked on the page alone, and not in the still pictures.
            marks = shown.hand.marks(places) if shown.hand else []
            board = _for_page(dataclasses.replace(scene, items=[*scene.items, *marks]))
            spots = shown.hand.describe(places) if shown.hand else []
            boards.append(board | {"spots": spots, "curve": curve and _for_page(curve) | more})
        self._scene, self._still = stills[0], still_html(stills[0], stills[1], shown.notice)
        return {
            **boards[0],
            "narrow": boards[1],
            "message": self._message,
            "stillNotice": shown.notice,
            "buttons": [button._asdict() for button in shown.buttons],
            **shown.more,
        }

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        picture = still_png(self._scene, self._view["stillNotice"])
        return {**data, "text/plain": repr(self), "image/png": picture}, metadata

    def _ipython_display_(self) -> None:
        """The widget, and then a still picture that follows it and is saved with the notebook."""
        data, metadata = self._repr_mimebundle_()
        display(data, metadata=metadata, raw=True)
        display({"text/html": self._still}, raw=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def failure(error: BaseException) -> str:
    """What to tell the user about an error."""
    if isinstance(error, SolitaireError):
        return sentence(str(error))
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return f"{type(error).__name__}: {error}"

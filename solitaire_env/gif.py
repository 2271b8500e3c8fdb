"""A whole game as an animated GIF."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .errors import SolitaireError
from .game import Game, as_game, rewound
from .render.layout import layout_for
from .support.checks import brief, finite_number, whole_number
from .support.files import PathLike, atomic_write

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

# Pillow holds every frame until it has the last, at a byte a pixel.
MAX_PIXELS = 2_000_000_000
_FIRST_PAUSE, _LAST_PAUSE = 1000, 3000  # milliseconds
_COLOURS = 64


def save_gif(
    game: Game | Mapping[str, Any], path: PathLike, *, fps: float = 4, width: int | None = None
) -> None:
    """Write a game, or a record, as a GIF that loops: its start, and then a frame a move.

    `fps` is moves a second, from 0.1 to 50. `width` is in pixels, by default the table's own.
    """
    game = as_game(game)
    if not 0.1 <= finite_number("fps", fps) <= 50:
        raise SolitaireError(f"fps must be from 0.1 to 50, not {brief(fps)}")
    layout, moves = layout_for(game.rules), len(game.history)
    zoom = 1 if width is None else whole_number("width", width, 240, 3840) / layout.width
    most = int(MAX_PIXELS / (layout.width * layout.height * zoom**2))
    if moves > most:
        raise SolitaireError(
            f"the game has {moves:,} moves, and a GIF of this width holds {most:,}: "
            "give a smaller width"
        )

    beat = 10 * round(100 / fps)  # a GIF counts hundredths of a second
    durations = [max(beat, _FIRST_PAUSE), *[beat] * moves]
    durations[-1] = max(beat, _LAST_PAUSE)
    frames = _frames(game, zoom)
    with atomic_write(path) as file:
        next(frames).save(
            file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0
        )


def _frames(game: Game, zoom: float) -> Iterator["Picture"]:
    """One palette serves all frames, so that a frame stores only what has changed."""
    from PIL import Image

    from .render.raster import to_image

    # The first picture has every card, and the last has the marks of a move and of the end.
    ends = to_image(rewound(game, 0)._scene().above(game._scene()), zoom)
    palette = ends.quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    for moves in range(len(game.history) + 1):
        image = to_image(rewound(game, moves)._scene(), zoom)
        yield image.quantize(palette=palette, dither=Image.Dither.NONE)

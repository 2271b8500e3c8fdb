"""Scenes as pixels, by Pillow. Each piece of art is drawn once, smoothed, and then only pasted."""

import functools
import io
import math
from collections.abc import Iterator

from PIL import Image, ImageDraw, ImageFont

from .art import SUIT_SIGNS
from .shapes import Art, Label, Point, Scene, Shape, flatten

_OVERSAMPLING = 4
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_LETTERS = {ord(sign): suit for suit, sign in SUIT_SIGNS.items()}  # the font has no suit signs


def to_png(scene: Scene) -> bytes:
    """With a palette, which makes it a third of the size."""
    file = io.BytesIO()
    to_image(scene).quantize(method=Image.Quantize.FASTOCTREE).save(file, "PNG")
    return file.getvalue()


def to_image(scene: Scene, zoom: float = 1) -> Image.Image:
    size = round(scene.width * zoom), round(scene.height * zoom)
    image = Image.new("RGB", size, scene.background)
    pen = ImageDraw.Draw(image)
    for item in scene.items:
        if isinstance(item, Label):
            place = round(item.x * zoom), round(item.baseline * zoom)
            font = _font(item.size * zoom)
            pen.text(place, item.text.translate(_LETTERS), item.colour, font, _ANCHORS[item.anchor])
        else:
            sprite, left, top = _sprite(item.art, item.scale * zoom)
            image.paste(sprite, (round(item.x * zoom) + left, round(item.y * zoom) + top), sprite)
    return image


@functools.lru_cache(maxsize=32)
def _font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The font that Pillow carries within it."""
    return ImageFont.load_default(size)


@functools.lru_cache(maxsize=1024)
def _sprite(art: Art, scale: float) -> tuple[Image.Image, int, int]:
    """The art on a clear ground, and where its corner lies from the art's origin."""
    shapes = list(_outlines(art, 0, 0, scale))
    xs, ys = zip(*(p for _, lines in shapes for line in lines for p in line), strict=True)
    margin = max(shape.width for shape, _ in shapes) / 2 + 1
    left, top = math.floor(min(xs) - margin), math.floor(min(ys) - margin)
    width, height = math.ceil(max(xs) + margin) - left, math.ceil(max(ys) + margin) - top

    sprite = Image.new("RGBA", (width, height))
    for shape, lines in shapes:
        # Pillow's coordinates name the middles of pixels, and ours their corners.
        fine = [
            [((x - left) * _OVERSAMPLING - 0.5, (y - top) * _OVERSAMPLING - 0.5) for x, y in line]
            for line in lines
        ]
        for colour, stroke in ((shape.fill, 0), (shape.stroke, shape.width * _OVERSAMPLING)):
            if colour:
                layer = Image.new("RGBA", sprite.size, colour)
                layer.putalpha(_coverage(sprite.size, fine, stroke, shape.opacity))
                sprite.alpha_composite(layer)
    return sprite, left, top


def _outlines(
    art: Art, x: float, y: float, scale: float
) -> Iterator[tuple[Shape, list[list[Point]]]]:
    for part in art:
        if isinstance(part, Shape):
            lines = [[(x + u * scale, y + v * scale) for u, v in ln] for ln in flatten(part.path)]
            yield part._replace(width=part.width * scale), lines
        else:
            yield from _outlines(
                part.art, x + part.x * scale, y + part.y * scale, scale * part.scale
            )


def _coverage(
    size: tuple[int, int], lines: list[list[Point]], stroke: float, opacity: float
) -> Image.Image:
    """How much of each pixel the lines cover when stroked, or when filled if `stroke` is 0."""
    mask = Image.new("L", (size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING))
    pen, ink, radius = ImageDraw.Draw(mask), round(255 * opacity), max(stroke - 1, 0) / 2
    for line in lines:
        points = [(round(x), round(y)) for x, y in line]
        if not stroke:
            pen.polygon(points, ink)
            continue
        pen.line(points, ink, max(round(stroke), 1))
        for x, y in points:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), ink)
    return mask.reduce(_OVERSAMPLING)

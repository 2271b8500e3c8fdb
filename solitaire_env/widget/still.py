"""The pictures that stand in for a widget which has no kernel."""

import base64
import dataclasses
from pathlib import Path

from ..render import art
from ..render.html import to_html
from ..render.raster import to_png
from ..render.shapes import Box, Label, Scene

NOTICE = "This is a still picture. Run the cell to bring the table to life."
_STYLE = Path(__file__).with_name("still.css").read_text("utf-8")


def still_png(scene: Scene) -> str:
    """In base 64, for a viewer that shows no widgets."""
    strip = Box(0, scene.height, scene.width, 32)
    items = [*scene.items, art.plate(strip, art.CREAM), Label(NOTICE, *strip.centre, 15, art.RAIL)]
    taller = dataclasses.replace(scene, height=scene.height + 32, items=items)
    return base64.b64encode(to_png(taller)).decode()


def still_html(wide: Scene, narrow: Scene) -> str:
    """For the output after the widget's. JupyterLab shows it only if the widget is missing."""
    return (
        f'<div class="sol-still" style="display:none;max-width:{wide.width}px">'
        f"<style>{_STYLE}</style>{to_html(wide, narrow)}<div>{NOTICE}</div></div>"
    )

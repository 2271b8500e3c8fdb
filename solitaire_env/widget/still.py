"""The pictures that stand in for a widget which has no kernel."""

import base64
import html
import textwrap

from ..render import art
from ..render.raster import to_png
from ..render.shapes import Box, Label, Scene
from ..render.svg import to_html

# After a reload, JupyterLab has an error in place of a widget whose kernel has gone.
_STYLE = f"""
.jp-OutputArea-child:has(> .jupyter-widgets):has(+ * .sol-still),
.jp-OutputArea-child:has(img) + .jp-OutputArea-child:has(.sol-still) {{ display: none }}
.jp-OutputArea-child .sol-still {{ display: block !important; background: {art.RAIL} }}
.sol-still > :first-child {{ padding: 6px 16px; background: {art.CREAM}; color: {art.RAIL} }}
"""


def still_png(scene: Scene, notice: str) -> str:
    """In base 64, for a viewer that shows no widgets."""
    lines = textwrap.wrap(notice, scene.width // 9)
    box = Box(0, 0, scene.width, 12 + 20 * len(lines))
    text = (Label(line, box.centre[0], 16 + 20 * n, 15, art.RAIL) for n, line in enumerate(lines))
    strip = Scene(
        scene.width, int(box.height), art.CREAM, notice, [art.plate(box, art.CREAM), *text]
    )
    return base64.b64encode(to_png(scene.above(strip))).decode()


def still_html(wide: Scene, narrow: Scene, notice: str) -> str:
    """For the output after the widget's. JupyterLab shows it only if the widget is missing."""
    return (
        f'<div class="sol-still" style="display:none;max-width:{wide.width}px">'
        f"<div>{html.escape(notice)}</div><style>{_STYLE}</style>{to_html(wide, narrow)}</div>"
    )

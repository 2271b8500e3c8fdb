"""Scenes for a web page, which shows the wide one or the narrow one as its room allows."""

import base64
from html import escape
from typing import Any

from ..moves import Move
from ..rules import Rules
from .layout import NARROW_BELOW
from .scene import compose
from .shapes import Scene
from .svg import to_svg

_STYLE = f"""
.jp-RenderedHTMLCommon:has(.sol-figure) {{ padding-right: 0 }}
.sol-figure {{ container-type: inline-size }}
.sol-figure img {{ display: block; max-width: 100%; height: auto; margin: 0 }}
@container (width < {NARROW_BELOW}px) {{
  .sol-figure .sol-wide {{ display: none }}
  .sol-figure .sol-narrow {{ display: block !important }}
}}
"""


def draw_html(rules: Rules, position: dict[str, Any], last_move: Move | None = None) -> str:
    return to_html(*(compose(rules, position, last_move, narrow=n) for n in (False, True)))


def to_html(wide: Scene, narrow: Scene) -> str:
    """A viewer that strips style sheets, as of a notebook not yet trusted, shows the wide one."""
    return (
        f'<div class="sol-figure"><style>{_STYLE}</style><img class="sol-wide" {_picture(wide)}>'
        f'<img class="sol-narrow" style="display:none" {_picture(narrow)}></div>'
    )


def _picture(scene: Scene) -> str:
    source = base64.b64encode(to_svg(scene).encode()).decode()
    return f'alt="{escape(scene.description)}" src="data:image/svg+xml;base64,{source}"'

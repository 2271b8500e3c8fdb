"""Scenes as SVG, and as HTML that shows a wide or a narrow one as its room allows."""

import base64
import hashlib
import html

from .shapes import Art, Label, Scene, Shape, Stamp

_STYLE = """
.jp-RenderedHTMLCommon:has(.sol-figure) { padding-right: 0 }
.sol-figure { container-type: inline-size }
.sol-figure img { display: block; max-width: 100%; height: auto; margin: 0 }
@container (width < 540px) {
  .sol-figure .sol-wide { display: none }
  .sol-figure .sol-narrow { display: block !important }
}
"""


def to_html(wide: Scene, narrow: Scene) -> str:
    """A viewer that strips style sheets, as of a notebook not yet trusted, shows the wide one."""
    return (
        f'<div class="sol-figure"><style>{_STYLE}</style><img class="sol-wide" {_picture(wide)}>'
        f'<img class="sol-narrow" style="display:none" {_picture(narrow)}></div>'
    )


def to_svg(scene: Scene) -> str:
    defined: dict[Art, tuple[str, str]] = {}

    def element(item: Shape | Stamp | Label) -> str:
        if isinstance(item, Shape):
            return _path(item)
        if isinstance(item, Label):
            return _text(item)
        if item.art not in defined:
            parts = "".join(map(element, item.art))
            # Pictures that share a page share their ids, so an id must mean one thing in all.
            name = "s" + hashlib.blake2b(parts.encode(), digest_size=5).hexdigest()
            defined[item.art] = name, f'<g id="{name}">{parts}</g>'
        scale = f" scale({item.scale:.3g})" if item.scale != 1 else ""
        place = f"translate({item.x:.5g} {item.y:.5g}){scale}"
        return f'<use xlink:href="#{defined[item.art][0]}" transform="{place}"/>'

    body = "".join(map(element, scene.items))
    size = f'width="{scene.width}" height="{scene.height}"'
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'{size} viewBox="0 0 {scene.width} {scene.height}" style="max-width:100%;height:auto" '
        'role="img" font-family="Helvetica,Arial,sans-serif" stroke-linecap="round" '
        f'stroke-linejoin="round"><title>{html.escape(scene.description)}</title>'
        f"<defs>{''.join(dict(defined.values()).values())}</defs>"
        f'<rect {size} fill="{scene.background}"/>{body}</svg>'
    )


def _picture(scene: Scene) -> str:
    source = base64.b64encode(to_svg(scene).encode()).decode()
    return f'alt="{html.escape(scene.description)}" src="data:image/svg+xml;base64,{source}"'


def _path(shape: Shape) -> str:
    stroke = f' stroke="{shape.stroke}" stroke-width="{shape.width:.3g}"' if shape.stroke else ""
    opacity = f' opacity="{shape.opacity:.2g}"' if shape.opacity != 1 else ""
    return f'<path d="{shape.path}" fill="{shape.fill or "none"}"{stroke}{opacity}/>'


def _text(label: Label) -> str:
    return (
        f'<text x="{label.x:.5g}" y="{label.baseline:.5g}" font-size="{label.size}" '
        f'fill="{label.colour}" text-anchor="{label.anchor}">{html.escape(label.text)}</text>'
    )

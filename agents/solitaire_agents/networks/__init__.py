"""Plain torch: a network for the graph observation, its optimizer, and its weights files."""

from solitaire_env.support.extras import require_extra as _require_extra

_require_extra("train", "torch")

from ..graph.network import CardGraphNet, likeliest_actions  # noqa: E402
from ..graph.soap import Soap  # noqa: E402
from .files import load_network, save_network  # noqa: E402

__all__ = ["CardGraphNet", "Soap", "likeliest_actions", "load_network", "save_network"]

"""Plain torch: our network, parts for your own, the optimizer, and weights files."""

from solitaire_env.support.extras import require_extra as _require_extra

_require_extra("train", "torch")

from ..graph.network import CardGraphNet  # noqa: E402
from ..graph.soap import Soap  # noqa: E402
from ..modules.mercis import gate_mercis, likeliest_actions  # noqa: E402
from .files import load_network, save_network  # noqa: E402

__all__ = [
    "CardGraphNet",
    "Soap",
    "gate_mercis",
    "likeliest_actions",
    "load_network",
    "save_network",
]

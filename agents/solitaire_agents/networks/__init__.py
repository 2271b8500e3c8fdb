"""Networks as plain torch modules: ours, parts for your own, and their weights files.

A network is any `nn.Module` whose `forward(observations, masks)` returns logits of shape
(n, actions) and values of shape (n,). It reads the graph observation, unless its attribute
`observation` names another kind. If its attribute `q_values` is True, it plays its largest logit.
"""

from solitaire_env.support.extras import require_extra as _require_extra

_require_extra("train", "torch")

from .card_graph import CardGraphNet  # noqa: E402
from .files import load_network, save_network  # noqa: E402
from .mercis import gate_mercis, likeliest_actions  # noqa: E402
from .soap import Soap  # noqa: E402

__all__ = [
    "CardGraphNet",
    "Soap",
    "gate_mercis",
    "likeliest_actions",
    "load_network",
    "save_network",
]

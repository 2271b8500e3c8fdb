"""Plain torch: a network for the graph observation, and its optimizer."""

from typing import TYPE_CHECKING

from solitaire_env.support.extras import lazy_names as _lazy_names

# The agents that play without torch import other modules of this package.
if TYPE_CHECKING:
    from .card_graph import CardGraphNet, likeliest_actions
    from .soap import Soap
else:
    __getattr__ = _lazy_names(
        __name__,
        {"CardGraphNet": ".card_graph", "likeliest_actions": ".card_graph", "Soap": ".soap"},
    )

__all__ = ["CardGraphNet", "Soap", "likeliest_actions"]

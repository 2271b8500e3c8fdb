"""Plain torch: a network for the graph observation, and its optimizer."""

from typing import TYPE_CHECKING

from solitaire_env.support.extras import lazy_names as _lazy_names

# The agents that play without torch import other modules of this package.
if TYPE_CHECKING:
    from ..common.soap import Soap
    from ..graph.network import CardGraphNet, likeliest_actions
else:
    __getattr__ = _lazy_names(
        __name__,
        {
            "CardGraphNet": "..graph.network",
            "likeliest_actions": "..graph.network",
            "Soap": "..common.soap",
        },
    )

__all__ = ["CardGraphNet", "Soap", "likeliest_actions"]

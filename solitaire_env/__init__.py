"""Gymnasium environments for Fortress of Mercy and Marie Rose, their rules engine and a solver.

The names in `__all__` are the public interface. Modules that begin with `_` may change.
"""

from ._envs.encoding import Encoding
from ._envs.registry import register_envs as _register_envs
from ._envs.rows import End
from ._envs.sampling import sample_actions
from ._envs.single import SolitaireEnv
from ._envs.vector import SolitaireVectorEnv
from ._errors import FormatError, IllegalMoveError, RulesError, SolitaireError
from ._game import Game
from ._moves import Move
from ._rules import Rules

__version__ = "0.1.0"

__all__ = [
    "Encoding",
    "End",
    "FormatError",
    "Game",
    "IllegalMoveError",
    "Move",
    "Rules",
    "RulesError",
    "SolitaireEnv",
    "SolitaireError",
    "SolitaireVectorEnv",
    "sample_actions",
]

_register_envs()

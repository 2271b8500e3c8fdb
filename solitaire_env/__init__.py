"""Gymnasium environments for Fortress of Mercy and Marie Rose, their rules engine and a solver.

The names in `__all__` are the public interface. Modules that begin with `_` may change.
"""

from typing import TYPE_CHECKING

from ._envs.encoding import Encoding
from ._envs.registry import register_envs as _register_envs
from ._envs.rows import End
from ._envs.sampling import sample_actions
from ._envs.single import SolitaireEnv
from ._envs.vector import SolitaireVectorEnv
from ._errors import FormatError, IllegalMoveError, RulesError, SolitaireError
from ._game import Game
from ._lazy import lazy_names as _lazy_names
from ._moves import Move
from ._rules import Rules

if TYPE_CHECKING:
    from ._formats.records import read_records, write_records
    from ._render.gif import save_gif
    from ._solver.labels import verdicts, winnable_deals
    from ._solver.review import Review, review
    from ._solver.solve import Solution, solve
else:
    __getattr__ = _lazy_names(
        __name__,
        {
            "read_records": "._formats.records",
            "write_records": "._formats.records",
            "save_gif": "._render.gif",
            "verdicts": "._solver.labels",
            "winnable_deals": "._solver.labels",
            "Review": "._solver.review",
            "review": "._solver.review",
            "Solution": "._solver.solve",
            "solve": "._solver.solve",
        },
    )

__version__ = "0.1.0"

__all__ = [
    "Encoding",
    "End",
    "FormatError",
    "Game",
    "IllegalMoveError",
    "Move",
    "Review",
    "Rules",
    "RulesError",
    "SolitaireEnv",
    "SolitaireError",
    "SolitaireVectorEnv",
    "Solution",
    "read_records",
    "review",
    "sample_actions",
    "save_gif",
    "solve",
    "verdicts",
    "winnable_deals",
    "write_records",
]


def __dir__() -> list[str]:
    return __all__


_register_envs()

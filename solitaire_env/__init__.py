"""Gymnasium environments for Fortress of Mercy and Marie Rose, their rules engine and a solver.

The public interface is what docs/api.md lists. The modules inside may change.
"""

from .batch import GameBatch
from .encodings.encoding import Encoding
from .envs.episodes import End
from .envs.masks import sample_actions
from .envs.registry import register_envs as _register_envs
from .envs.single import SolitaireEnv
from .envs.vector import SolitaireVectorEnv
from .errors import FormatError, IllegalMoveError, RulesError, SolitaireError
from .formats.records import read_records, write_records
from .game import Game
from .gif import save_gif
from .moves import Move
from .puzzle import Puzzle, puzzles
from .rules import Rules
from .solver.labels import verdicts, winnable_deals
from .solver.review import Review, review
from .solver.solve import Solution, action_verdicts, solve

__version__ = "0.4.0"

__all__ = [
    "Encoding",
    "End",
    "FormatError",
    "Game",
    "GameBatch",
    "IllegalMoveError",
    "Move",
    "Puzzle",
    "Review",
    "Rules",
    "RulesError",
    "SolitaireEnv",
    "SolitaireError",
    "SolitaireVectorEnv",
    "Solution",
    "action_verdicts",
    "puzzles",
    "read_records",
    "review",
    "sample_actions",
    "save_gif",
    "solve",
    "verdicts",
    "winnable_deals",
    "write_records",
]


_register_envs()

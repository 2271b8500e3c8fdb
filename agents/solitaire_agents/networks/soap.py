"""Models that release 0.1.0 saved name their optimizer by this module."""

from ..graph.soap import Soap

__all__ = ["Soap"]

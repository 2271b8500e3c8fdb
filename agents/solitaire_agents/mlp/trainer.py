"""The zips of releases 0.2.0 and 0.3.0 name their rollout buffer by this module."""

from ..sb3.buffer import MoveScoringBuffer

BoolMaskBuffer = MoveScoringBuffer

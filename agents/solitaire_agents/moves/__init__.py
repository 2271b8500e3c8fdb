"""The `ppo` agent: a network that scores each move from hand-made counts."""

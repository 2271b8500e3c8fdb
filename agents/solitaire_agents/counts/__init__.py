"""Hand-made counts that describe positions and moves, for `greedy`, `ppo` and `search`."""

"""Not part of the design: stored Stable-Baselines3 zips import `mlp.trainer` as they load."""

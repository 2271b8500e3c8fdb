"""The `mlp` agent: Stable-Baselines3's stock network on the flat observation."""

"""What the trained agents share: layers without torch, recipes, and the PPO update."""

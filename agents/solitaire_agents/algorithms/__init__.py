"""Algorithms, which improve a network: the contract, and the PPO that `train` uses by default."""

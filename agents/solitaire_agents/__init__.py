"""Baseline agents, training and evaluation for solitaire_env."""

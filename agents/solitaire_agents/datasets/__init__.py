"""An agent's games as a Minari dataset."""

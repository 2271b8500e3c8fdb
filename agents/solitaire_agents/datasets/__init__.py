"""An agent's games as a Minari dataset."""

DEFAULT_GAMES = 1000

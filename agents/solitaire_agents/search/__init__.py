"""The `search` agent: a search of each turn, guided by a value network."""

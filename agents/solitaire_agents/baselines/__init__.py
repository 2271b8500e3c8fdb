"""The built-in agents, played without torch: a module for each, listed in table.py."""

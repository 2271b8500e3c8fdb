"""Compiled parts of the built-in agents. They call the engine for everything about the rules."""

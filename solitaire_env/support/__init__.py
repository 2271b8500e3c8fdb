"""Plumbing that the other modules share: argument checks, atomic files and optional extras."""

"""Plumbing that the other modules share: checks, atomic files, extras and a progress bar."""

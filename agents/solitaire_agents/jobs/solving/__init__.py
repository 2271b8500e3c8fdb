"""Solving ranges of deals, and the file that keeps the verdicts."""

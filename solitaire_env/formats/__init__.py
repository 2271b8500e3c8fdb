"""Positions, text boards and records: plain data in, checked plain data out."""

"""Runs a piece of work on chunks of deals: in this process, on local cores or on a Ray cluster."""

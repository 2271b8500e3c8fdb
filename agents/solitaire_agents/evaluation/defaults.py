"""Defaults that the functions and the command line share. Importing them costs nothing."""

DEALS = "10000:11000"
BATCH_SIZE = 256
REVIEW_STATES = 500_000
DATASET_GAMES = 1000

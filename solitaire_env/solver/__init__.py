"""Ground truth: search, reviews of played games, and the labelled deals."""

"""What is stored: weights, run folders and files of results. Reading them needs no torch."""

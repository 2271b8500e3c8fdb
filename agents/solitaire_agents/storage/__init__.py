"""What training stores: weights files and run folders. Reading them needs no torch."""

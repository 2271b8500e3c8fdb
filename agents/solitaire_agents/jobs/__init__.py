"""Work on ranges of deals that ends in a file: verdicts and datasets."""

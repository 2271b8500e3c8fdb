"""Text and pictures of a plain position. None of them shows the order of the stock."""

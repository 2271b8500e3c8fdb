"""Playing fixed deals, and what can be said of the results."""

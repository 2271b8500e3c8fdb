"""Long runs over deals: workers and Ray, signals, the journal of results, and solving."""

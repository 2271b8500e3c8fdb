"""Running work on many deals: in threads, in processes or on Ray, until a signal stops it."""

"""Small helpers that every package uses, and that know nothing of kNN."""

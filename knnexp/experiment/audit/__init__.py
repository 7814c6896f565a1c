"""Checks a dataset for what would make its score mislead, and says how to mend it."""

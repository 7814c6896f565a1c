"""The contents of a run folder's JSON files."""

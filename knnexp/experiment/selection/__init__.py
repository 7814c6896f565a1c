"""Choosing the model from a finished sweep, and correcting its score for that choice."""

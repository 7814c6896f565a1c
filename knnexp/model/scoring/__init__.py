"""Scores, their uncertainty, and out-of-fold results."""

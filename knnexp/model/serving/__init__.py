"""Answers for new rows: with their doubts, their intervals and their reasons, and as one file."""

"""Exact nearest-neighbour search over arrays of numbers."""

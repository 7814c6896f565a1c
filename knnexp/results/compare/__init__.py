"""Comparing stored runs, within a dataset and over many."""

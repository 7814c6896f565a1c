"""Columns that are made from the columns of a file: flags, calendar parts and texts' guesses."""

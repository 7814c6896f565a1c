"""A row of numbers as a message shows it."""

from knnexp.utils.arrays import Floats


def row_text(row: Floats) -> str:
    return "(" + ", ".join(f"{value:.6g}" for value in row[:8]) + ", …" * (len(row) > 8) + ")"

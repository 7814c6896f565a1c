"""A row of numbers as a message shows it."""

from knnexp.engine.arrays import Floats


def shown(row: Floats) -> str:
    return "(" + ", ".join(f"{value:.6g}" for value in row[:8]) + ", …" * (len(row) > 8) + ")"

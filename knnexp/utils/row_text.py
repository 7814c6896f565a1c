"""A row of numbers as a message shows it."""

from knnexp.utils.arrays import Floats

MAX_SHOWN_NUMBERS = 8


def row_text(row: Floats) -> str:
    """Write a row's first few numbers in brackets, as in "(1, 2.5, 3)"."""
    numbers = [f"{number:.6g}" for number in row[:MAX_SHOWN_NUMBERS]]
    if len(row) > MAX_SHOWN_NUMBERS:
        numbers.append("…")
    return f"({', '.join(numbers)})"

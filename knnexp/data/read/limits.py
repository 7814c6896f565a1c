"""How large a table may be. Each limit is checked before the memory is spent."""

from knnexp.messages import KnnexpError

MAX_BYTES = 2 * 1024**3
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000
MAX_SHEET_CELLS = 20_000_000  # a workbook's cells each become a Python object
SMALL_SHEET_CELLS = 500_000  # a sheet this small is opened however empty it is

# Tables pack 3 to 30 times. A file that unpacks much further is refused, unless it stays small.
MAX_COMPRESSION_RATIO = 200
SMALL_BYTES = 64 * 1024**2


def check_shape(source: str, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS:
        raise KnnexpError(
            f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer of them."
        )
    if rows * columns > max_cells:
        raise KnnexpError(
            f"{source} spans at least {rows:,} rows × {columns:,} columns; the limit for its format"
            f" is {max_cells:,} cells. Keep a sample of the rows, and delete any stray cells."
        )


def unpacked_limit(packed: int) -> int:
    """Return the number of bytes to which a file of `packed` bytes may unpack."""
    return min(MAX_BYTES, max(SMALL_BYTES, MAX_COMPRESSION_RATIO * packed))


def check_unpacked(source: str, packed: int, unpacked: int) -> None:
    """Refuse a file that unpacks to too many bytes."""
    limit = unpacked_limit(packed)
    if unpacked > limit:
        raise KnnexpError(
            f"{source} unpacks to more than {limit // 1024**2:,} MB, the limit for a file of its"
            " size. If it really is a table, save it as plain CSV."
        )

"""The largest tables that are read. Each limit is checked before the memory is taken."""

from djlpy.errors import LimitError

MAX_BYTES = 2**30
MAX_CELLS = 100_000_000
MAX_COLUMNS = 100_000


def check_bytes(count: int, source: str) -> None:
    """Refuse a file that is, or unpacks to, too many bytes."""
    if count > MAX_BYTES:
        raise LimitError(
            f"{source} holds more than the limit of {MAX_BYTES:,} bytes, unpacked. Take a sample."
        )


def check_shape(rows: int, columns: int, source: str) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS:
        raise LimitError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise LimitError(
            f"{source} spans at least {rows:,} rows and {columns:,} columns; "
            f"the limit is {MAX_CELLS:,} cells."
        )

"""Parquet, whose columns come with their names and types."""

from typing import Any

import numpy as np

from djlpy.data.tables import limits
from djlpy.data.tables.arrow import from_strings, pa
from djlpy.data.tables.grid import Grid
from djlpy.errors import FormatError
from djlpy.extras import require


def read_parquet(data: Any, source: str) -> Grid:
    """Read every column: numbers as they are, anything else as text."""
    parquet = require("pyarrow.parquet", "tables")
    try:
        metadata = parquet.read_metadata(file := pa.BufferReader(data))
        limits.check_shape(metadata.num_rows, metadata.num_columns, source)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_bytes(sum(group.total_byte_size for group in groups), source)
        table = parquet.ParquetFile(file, metadata=metadata).read()
        table.validate(full=True)
        columns = list(map(_plain, table.columns))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise FormatError(f"{source} is a damaged or cut-short Parquet file ({error}).") from error
    return Grid(source, "Parquet", "row", table.column_names, columns, np.arange(len(table)) + 1)


def _plain(column: Any) -> Any:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists, records and raw bytes
        texts = ["" if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([from_strings(texts)])

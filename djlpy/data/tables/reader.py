"""From a path to a table: tell the format by content, then tidy the rows and name the columns."""

import gzip
import os
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from djlpy.data.tables import limits
from djlpy.data.tables.arrow import (
    compute,
    ends_in_digit,
    filled_chunks,
    from_mask,
    gathered,
    pa,
    to_mask,
)
from djlpy.data.tables.cells import clean, quote, read_number
from djlpy.data.tables.column import Column, Context, Kind
from djlpy.data.tables.delimited import read_delimited
from djlpy.data.tables.grid import Grid
from djlpy.data.tables.options import ReadOptions
from djlpy.data.tables.parquet import read_parquet
from djlpy.data.tables.table import Table
from djlpy.data.tables.workbook import read_workbook
from djlpy.errors import DataError, FormatError
from djlpy.formats import StrPath, open_file

_ROWS_FOR_THREADS = 10_000
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)


def read_table(
    path: StrPath, options: ReadOptions | None = None, expect: Collection[str] = ()
) -> Table:
    """Read delimited text, a workbook or Parquet, gzipped or not, whatever the file is called.

    `expect` lists column names that the caller will ask for, which helps to find the header.
    """
    options, source = options or ReadOptions(), os.fspath(path)
    data = _read_bytes(source)
    mark = bytes(data[:5])
    if mark == b"PAR1\x15":
        grid = read_parquet(data, source)
    elif mark.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        grid = read_workbook(bytes(data), source, options, expect)
    else:
        grid = read_delimited(data, source, options, expect)
    del data
    _drop_blank_rows(grid)
    _drop_totals_row(grid, options)
    margins = _drop_margins(grid)
    columns, has_header = _columns(grid, options), grid.header is not None
    return Table(grid.source, grid.format, has_header, columns, grid.lines, grid.notes, margins)


def _read_bytes(source: str) -> Any:
    with open_file(source) as file:
        limits.check_bytes(size := os.fstat(file.fileno()).st_size, source)
        data = gathered(_blocks_up_to_limit(file, source), size)
    if bytes(data[:2]) != b"\x1f\x8b":
        return data
    try:
        unpacked = gzip.GzipFile(fileobj=pa.BufferReader(data))
        return gathered(_blocks_up_to_limit(unpacked, source), min(4 * size, limits.MAX_BYTES))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(f"{source} is a damaged or cut-short gzip file ({error}).") from error


def _blocks_up_to_limit(file: Any, source: str) -> Iterator[bytes]:
    size = 0
    while block := file.read(2**19):
        limits.check_bytes(size := size + len(block), source)
        yield block


def _is_blank(cells: Any) -> NDArray[np.bool_]:
    if cells.type != pa.string():
        return to_mask(cells.is_null())
    is_blank = ~np.concatenate([np.empty(0, bool), *map(ends_in_digit, filled_chunks(cells))])
    others = cells.filter(from_mask(is_blank))
    is_blank[is_blank] = to_mask(compute.match_substring_regex(others, r"^[\s\pZ\pC]*$"))
    return is_blank


def _drop_blank_rows(grid: Grid) -> None:
    is_blank = np.ones(len(grid.lines), bool)
    for cells in grid.columns:
        is_blank &= _is_blank(cells)
        if not is_blank.any():
            break
    if is_blank.all():
        raise DataError(f"{grid.source} has no rows.")
    if is_blank.any():
        keep = from_mask(~is_blank)
        grid.columns = [cells.filter(keep) for cells in grid.columns]
        grid.lines = grid.lines[~is_blank]
    if gaps := int(grid.lines[-1] - grid.lines[0]) + 1 - len(grid.lines):
        kinds = "blank or continue a quoted cell" if grid.noun == "line" else "blank"
        grid.notes.append(f"{grid.noun.title()}s within the data that are {kinds}: {gaps:,}.")


def _drop_totals_row(grid: Grid, options: ReadOptions) -> None:
    """Leave out a last row that adds up the others, and says so or holds nothing but sums."""
    last = [cells[-1].as_py() for cells in grid.columns[:30] + grid.columns[30:][-30:]]
    texts = ["" if value is None else clean(str(value)) for value in last]
    says_total = any(map(_TOTAL.fullmatch, texts))
    # Among very few rows, one is the sum of the others by chance.
    is_bare = len(grid.lines) > 3 and not all(texts) and all(map(read_number, filter(None, texts)))
    if len(grid.lines) < 3 or not (says_total or is_bare):
        return
    context = Context(options, grid.marks, str)
    sums = [_ends_in_sum(Column("", cells, context)) for cells in grid.columns[:30]]
    if sums.count(True) >= (1 if says_total else max(2, sums.count(False) + 1)):
        row = quote(", ".join(filter(None, texts)))
        grid.notes.append(f"Skipped {grid.noun} {grid.lines[-1]}, which holds totals: {row}.")
        grid.columns = [cells[:-1] for cells in grid.columns]
        grid.lines = grid.lines[:-1]


def _ends_in_sum(column: Column) -> bool | None:
    """Whether the last number is the sum of the others; None if the column cannot tell."""
    with suppress(DataError):
        if column.kind is Kind.NUMBER:
            values = column.numbers()
            if np.count_nonzero(np.nan_to_num(values[:-1])) > 1 and abs(values[-1]) > 0:
                return bool(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3))
    return None


def _drop_margins(grid: Grid) -> set[int]:
    """Leave out nameless empty columns at the edges, such as after a closing delimiter."""
    margins = set()
    for edge in (-1, 0):
        while (
            not (grid.header and clean(grid.header[edge])) and _is_blank(grid.columns[edge]).all()
        ):
            margins.add(edge)
            del grid.columns[edge]
            grid.header = grid.header and (grid.header[:-1] if edge else grid.header[1:])
    return margins


def _columns(grid: Grid, options: ReadOptions) -> list[Column]:
    source, noun, lines = grid.source, grid.noun, grid.lines
    context = Context(options, grid.marks, lambda row: f"{source}, {noun} {lines[row]}")
    parts = _distinct_names(grid), grid.columns, repeat(context)
    if len(lines) < _ROWS_FOR_THREADS:
        return list(map(Column, *parts))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(Column, *parts))


def _distinct_names(grid: Grid) -> list[str]:
    seen: Counter[str] = Counter()
    for position, text in enumerate(grid.header or [""] * len(grid.columns), 1):
        name = clean(text) or f"column {position}"
        while seen[name]:
            seen[name] += 1
            repeated, name = name, f"{name} ({seen[name]})"
            grid.notes.append(f"Column {position} repeats {quote(repeated)}; it is now {name!r}.")
        seen[name] += 1
    return list(seen)

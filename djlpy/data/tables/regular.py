"""Split text with Arrow, many times faster than the csv module, where both would agree."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from djlpy.data.tables import limits
from djlpy.data.tables.arrow import gathered, pa
from djlpy.extras import require

LINE = re.compile(r"[^\r\n]*(?:\n|\r\n?)")

_BLOCK = 1 << 19
_FEED, _RETURN, _QUOTE = b'\n\r"'


def split_regular(
    text: str, delimiter: str, width: int, first_line: int, source: str
) -> tuple[list[Any], NDArray[np.int64]] | None:
    """Return the columns and each row's line, or None unless each row has `width` plain fields."""
    lines = _Lines(delimiter)

    def counted(block: bytes) -> bytes:
        lines.add(block)
        limits.check_shape(lines.count, width, source)
        return block

    data = gathered(map(counted, _blocks(text, first_line)), len(text))
    # Arrow would take a quote after a space for part of the cell.
    if not lines.is_tidy and ' "' in text:
        return None
    starts = lines.row_starts()
    try:
        table = _parse(data, delimiter, width, lines.has_long_cells)
    except pa.ArrowInvalid:
        return None
    return (table.columns, starts + first_line) if len(table) == len(starts) else None


def has_uneven_gaps(text: str) -> bool:
    """Whether it has a tab, or a space beside another or at the edge of a line."""
    blocks = (np.frombuffer(b"\n" + block, np.uint8) for block in _blocks(text, 1))
    return "\t" in text or any(ord(" ") in np.maximum(codes[1:], codes[:-1]) for codes in blocks)


def _blocks(text: str, first_line: int) -> Iterator[bytes]:
    """Runs of whole lines in UTF-8, short enough to stay in the cache."""
    start = sum(len(line[0]) for line in islice(LINE.finditer(text), first_line - 1))
    while start < len(text):
        line = LINE.match(text, start + _BLOCK)
        stop = line.end() if line else len(text)
        yield text[start:stop].encode()
        start = stop


class _Lines:
    """Finds the lines on which rows start, which Arrow does not tell."""

    def __init__(self, delimiter: str) -> None:
        self.count = 0
        self.is_tidy = True
        """Whether each quote opens a field, closes one or is doubled, unlike the one in 5"."""
        self._is_edge = np.isin(np.arange(256), [_FEED, _RETURN, _QUOTE, ord(delimiter)])
        self._quotes = 0
        self._is_filled: list[NDArray[np.bool_]] = []
        self._continuations: list[NDArray[np.intp]] = []

    def add(self, block: bytes) -> None:
        """Take the next whole lines."""
        codes = np.frombuffer(block, np.uint8)
        is_end = codes == _FEED
        if _RETURN in block:
            is_end[:-1] |= (codes[:-1] == _RETURN) & ~is_end[1:]
            is_end[-1] = True
        starts = np.append(0, np.flatnonzero(is_end)[:-1] + 1)
        self._is_filled.append((codes[starts] != _FEED) & (codes[starts] != _RETURN))
        if self.is_tidy and (self._quotes % 2 or _QUOTE in block):
            self._follow_quotes(codes, starts)
        self.count += len(starts)

    def _follow_quotes(self, codes: NDArray[np.uint8], starts: NDArray[np.intp]) -> None:
        quotes, is_open = np.flatnonzero(codes == _QUOTE), self._quotes % 2
        # Before the first character comes, by wrapping round, the end of a line.
        outside = np.append(quotes[is_open::2] - 1, quotes[1 - is_open :: 2] + 1)
        self.is_tidy = bool(self._is_edge[codes[outside]].all())
        inside = np.flatnonzero((np.searchsorted(quotes, starts) + is_open) % 2)
        self._continuations.append(inside + self.count)
        self._quotes += len(quotes)

    @property
    def has_long_cells(self) -> bool:
        """Whether some quoted cell surely spans lines."""
        return self.is_tidy and self._quotes % 2 == 0 and any(map(len, self._continuations))

    def row_starts(self) -> NDArray[np.int64]:
        """Counted from 0. After an untidy quote, a cell that spans lines leaves too many."""
        is_start = np.concatenate(self._is_filled)
        if self.has_long_cells:
            is_start[np.concatenate(self._continuations)] = False
        return np.flatnonzero(is_start)


def _parse(data: Any, delimiter: str, width: int, has_long_cells: bool) -> Any:
    csv = require("pyarrow.csv", "tables")
    names = [str(at) for at in range(width)]
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, block_size=max(2**21, 2**12 * width)),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_long_cells),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )

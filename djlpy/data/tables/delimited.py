"""CSV, TSV and space-separated text."""

import csv
import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from djlpy.data.tables import limits
from djlpy.data.tables.cells import clean, read_number
from djlpy.data.tables.grid import Grid, collect, marks_shown, skipped_notes
from djlpy.data.tables.layout import OPENING_ROWS, Layout, Row, find_layout
from djlpy.data.tables.options import ReadOptions
from djlpy.data.tables.regular import LINE, has_uneven_gaps, split_regular
from djlpy.errors import DataError, FormatError, InvalidArgumentError

# In order of preference: a comma or space is the likeliest to be part of a value.
_DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_OPENING_CHARACTERS = 200_000


def read_delimited(data: Any, source: str, options: ReadOptions, names: Collection[str]) -> Grid:
    """Read text whose delimiter, header and decimal mark are found from its opening rows."""
    text = _decode(data, options.encoding, source)
    delimiter = options.delimiter or _find_delimiter(text, source)
    if delimiter == " " and has_uneven_gaps(text):
        text = "".join(" ".join(line.split()) + "\n" for line in LINE.findall(text))
    opening = _opening(_rows(text, delimiter, source))
    layout = find_layout(opening, options, names, source, "line")
    body = [row for row in opening if row.line >= layout.first.line]
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    header, width = _fit_header(layout, body, width)
    first = body[0].line
    columns, lines = split_regular(text, delimiter, width, first, source) or collect(
        _of_width(_rows(text, delimiter, source, first), width, source), width
    )
    format = f"{_DELIMITERS.get(delimiter, repr(delimiter))}-separated text"
    notes = skipped_notes(layout, "line")
    # Semicolons come from countries where 1.234 is over a thousand, but not only from there.
    marks = marks_shown([cell for row in body for cell in row.cells], delimiter == ";")
    return Grid(source, format, "line", header, columns, lines, notes, marks)


def _decode(data: Any, encoding: str | None, source: str) -> str:
    try:
        text = str(data, encoding or json.detect_encoding(bytes(data[:4])))
    except LookupError as error:
        raise InvalidArgumentError(f"There is no text encoding called {encoding!r}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(
            f"{source}, line {line}: not {error.encoding} text. If it is a table, save it as UTF-8 "
            "or name its encoding, such as --encoding cp1252 for Excel in Western countries."
        ) from error
    return text if text.endswith("\n") else text + "\n"


def _rows(text: str, delimiter: str, source: str, first_line: int = 1) -> Iterator[Row]:
    """Yield the rows that are not blank, from `first_line` on."""
    pending: list[str] = []

    def lines() -> Iterator[str]:
        for match in islice(LINE.finditer(text), first_line - 1, None):
            pending.append(match[0])
            yield match[0]

    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
    line = first_line
    try:
        for cells in csv.reader(lines(), **dialect):
            if len(pending) > 1:  # a stray quote would swallow the rows after it
                next(csv.reader(pending, strict=True, **dialect))
            if any(map(clean, cells)):
                yield Row(line, cells)
            line += len(pending)
            pending.clear()
    except csv.Error as error:
        raise FormatError(
            f"{source}, line {line}: a quote is not closed, or a field is too long ({error})."
        ) from error


def _opening(rows: Iterator[Row]) -> list[Row]:
    opening, size = [], 0
    for row in islice(rows, OPENING_ROWS):
        opening.append(row)
        size += sum(map(len, row.cells)) + len(row.cells)
        if size > _OPENING_CHARACTERS and len(opening) >= 12:
            break
    return opening


def _find_delimiter(text: str, source: str) -> str:
    """Return the delimiter that gives most rows one width, and then most numbers."""
    lines = _opening(Row(0, [line[0].strip(" \r\n")]) for line in LINE.finditer(text))
    opening = [line.cells[0] for line in lines if line.cells[0]]
    limits.check_shape(1, max((_field_count(line) for line in opening), default=0), source)

    def merit(delimiter: str) -> tuple[int, float]:
        rows: list[list[str]] = []
        spaced = (" ".join(line.split()) for line in opening) if delimiter == " " else opening
        with suppress(csv.Error):
            rows.extend(csv.reader(spaced, delimiter=delimiter, skipinitialspace=True))
        # Some exports end every row but the header with a delimiter.
        widths = [
            {len(row), len(row) - (row[-1] == "" and len(row) > 2)} for row in rows if len(row) > 1
        ]
        count = max(Counter(width for both in widths for width in both).values(), default=0)
        cells = [clean(cell) for row in rows[-5:] for cell in row[:30]]
        words = sum(not read_number(cell) for cell in cells if cell)
        return (count, -words / len(cells)) if 3 * count > len(rows) else (0, 0)

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    # Words within a field look regular by chance: spaces must do clearly better than the rest.
    runner_up = max(list(merits)[:-1], key=merits.__getitem__)
    if best == " " and merits[runner_up][0] >= 0.9 * merits[best][0] and merits[best][1] < -0.3:
        best = runner_up
    return best if merits[best][0] else ","


def _field_count(line: str) -> int:
    return max(map(line.count, "\t;|,")) + 1


def _fit_header(layout: Layout, body: list[Row], width: int) -> tuple[list[str] | None, int]:
    """Return a name for each field, and the number of fields in a row."""
    if layout.header is None:
        return None, width
    names = list(layout.header.cells)
    if len(names) >= width:
        width = max(width, *(at + 1 for at, name in enumerate(names) if name.strip()))
        return names[:width], width
    rows = [row.cells for row in body if len(row.cells) == width]
    if not any(cell.strip() for cells in rows for cell in cells[len(names) :]):
        return names + [""] * (width - len(names)), width
    # R writes row names in a first column that the header leaves out, and quotes them in order.
    if width == len(names) + 1 and all(cells[0] == str(at) for at, cells in enumerate(rows, 1)):
        return ["", *names], width
    return names, len(names)


def _of_width(rows: Iterator[Row], width: int, source: str) -> Iterator[Row]:
    for row in rows:
        if len(row.cells) < width or any(map(clean, row.cells[width:])):
            raise DataError(
                f"{source}, line {row.line}: expected {width} fields, found {len(row.cells)} in "
                f"{row}. Correct or remove the line, or set --delimiter or --header."
            )
        yield row if len(row.cells) == width else Row(row.line, row.cells[:width])

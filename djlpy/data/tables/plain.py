"""Convert a column to numbers with Arrow, if each cell is missing or a number with no unit."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from djlpy.data.tables.arrow import (
    bitmap,
    characters,
    compute,
    ends_in_digit,
    filled_chunks,
    from_mask,
    from_strings,
    pa,
    to_mask,
    to_numpy,
)
from djlpy.data.tables.cells import MISSING

Floats = NDArray[np.float64]
Step = Callable[[Any], Any]
"""Rewrites an Arrow array of text, or raises ValueError."""

_SHORT, _TRIED_FIRST = 2000, 200
_MISSING = from_strings(list(MISSING))
_COMMA, _POINT = b",."


def plain_numbers(cells: Any, marks: Collection[str]) -> Floats | None:
    """Return NaN for a missing value. `marks` are the decimal marks that the file may use."""
    if cells.type != pa.string():
        return _floats(cells, [])
    mark = "".join(marks)
    if len(mark) == 2 and any(_POINT in characters(part)[1] for part in filled_chunks(cells)):
        return None
    # Each way reads more columns than the one before, and more slowly.
    ways: list[list[Step]] = [[], [_with_gaps]]
    if len(mark) == 1:
        ways.append([_with_gaps, partial(_ungrouped, mark=mark)])
    for way in ways:
        steps = [*way, _with_commas] if mark == "," else way
        with suppress(ValueError):
            if len(cells) > _SHORT:  # Arrow is slow to fail on many cells, so a few go first
                _floats(cells[:_TRIED_FIRST], steps)
            values = _floats(cells, steps)
            # A column of nothing but None and NA may hold two categories.
            return None if way and np.isnan(values).all() else values
    return None


def _floats(cells: Any, steps: list[Step]) -> Floats:
    for step in steps:
        cells = pa.chunked_array(list(map(step, filled_chunks(cells))), pa.string())
    return to_numpy(cells.cast(pa.float64(), safe=False), np.float64, np.nan)


def _with_commas(chunk: Any) -> Any:
    """Turn decimal commas into points."""
    offsets, codes = characters(chunk)
    if _POINT in codes:
        raise ValueError("a point among decimal commas")
    pointed = codes + (codes == _COMMA) * np.uint8(_POINT - _COMMA)
    return _strings(offsets, pointed, ~to_mask(chunk.is_null()) if chunk.null_count else None)


def _with_gaps(chunk: Any) -> Any:
    """Remove the padding, and empty the cells that say that a value is missing."""
    offsets, codes = characters(chunk)
    if codes.min(initial=255) <= ord(" "):
        offsets, codes = characters(chunk := compute.ascii_trim_whitespace(chunk))
    is_filled = offsets[1:] > offsets[:-1]
    is_word = is_filled & ~ends_in_digit(chunk)
    words = compute.ascii_lower(chunk.filter(from_mask(is_word)))
    is_filled[is_word] = ~to_mask(compute.is_in(words, _MISSING))
    return _strings(offsets, codes, is_filled)


def _ungrouped(chunk: Any, mark: str) -> Any:
    """Remove the other mark, if it only ever parts thousands."""
    group = "." if mark == "," else ","
    number = rf"^-?([0-9]+|[1-9][0-9]?[0-9]?([{group}][0-9]{{3}})+)([{mark}][0-9]+)?$"
    if not to_mask(compute.match_substring_regex(chunk, number)).all():
        raise ValueError("not numbers with thousands")
    return compute.replace_substring(chunk, group, "")


def _strings(
    offsets: NDArray[np.int32], codes: NDArray[np.uint8], is_valid: NDArray[np.bool_] | None
) -> Any:
    buffers = pa.py_buffer(offsets), pa.py_buffer(codes)
    validity = None if is_valid is None else bitmap(is_valid)
    return pa.StringArray.from_buffers(len(offsets) - 1, *buffers, validity)

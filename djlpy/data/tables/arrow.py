"""pyarrow, which holds the cells, and conversions that do not wait for pandas."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from djlpy.extras import require

pa = require("pyarrow", "tables")
compute = require("pyarrow.compute", "tables")


# pyarrow.array and Array.to_numpy import pandas if it is installed, which takes longer than
# reading most files. These go through the buffers.
def from_strings(strings: Sequence[str]) -> Any:
    """Return an Arrow array of `strings`."""
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(encoded), *buffers)


def from_floats(floats: Sequence[float]) -> Any:
    """Return an Arrow array of `floats`, empty where they are NaN."""
    values = np.array(floats, np.float64)
    buffers = [bitmap(~np.isnan(values)), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.float64(), len(values), buffers)


def from_mask(mask: NDArray[np.bool_]) -> Any:
    """Return an Arrow array of booleans."""
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bitmap(mask)])


def bitmap(mask: NDArray[np.bool_]) -> Any:
    """Return the buffer in which Arrow holds booleans, or which cells are not empty."""
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_mask(array: Any) -> NDArray[np.bool_]:
    """Copy an Arrow array of booleans to NumPy, with True for its empty cells."""
    return to_numpy(array.cast(pa.uint8()), np.uint8, 1).view(np.bool_)


def to_numpy(array: Any, dtype: type[np.generic], null: float) -> NDArray[Any]:
    """Copy an Arrow array of `dtype`, chunked or not, to NumPy, with `null` for its empty cells."""
    values, done = np.empty(len(array), dtype), 0
    for chunk in filled_chunks(array):
        validity, data = chunk.buffers()
        start, stop = chunk.offset, chunk.offset + len(chunk)
        part, done = values[done : done + len(chunk)], done + len(chunk)
        part[:] = np.frombuffer(data, dtype, stop)[start:]
        if chunk.null_count:
            is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
            part[is_valid[start:stop] == 0] = null
    return values


def filled_chunks(array: Any) -> list[Any]:
    """The parts of an Arrow array, chunked or not, that have cells, and so have buffers."""
    return list(filter(len, getattr(array, "chunks", [array])))


def characters(chunk: Any) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return where each string of an Arrow array starts, and the last ends; and their bytes."""
    _, offsets, data = chunk.buffers()
    starts = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
    return starts - starts[0], np.frombuffer(data, np.uint8)[starts[0] : starts[-1]]


def ends_in_digit(chunk: Any) -> NDArray[np.bool_]:
    """Which strings of an Arrow array do. Such a cell is neither blank nor a word for missing."""
    offsets, codes = characters(chunk)
    is_filled = offsets[1:] > offsets[:-1]
    return is_filled & (codes.take(offsets[1:] - 1) - ord("0") < 10) if len(codes) else is_filled


def gathered(blocks: Iterable[bytes], likely_size: int) -> Any:
    """Join `blocks` in Arrow's own memory.

    Arrow's threads may let go of their input late. Were it Python's, they would need the
    interpreter for that, and abort a process that is already exiting.
    """
    buffer, size = pa.allocate_buffer(likely_size, resizable=True), 0
    for block in blocks:
        start, size = size, size + len(block)
        if size > buffer.size:
            buffer.resize(size * 3 // 2)
        np.frombuffer(buffer, np.uint8)[start:size] = np.frombuffer(block, np.uint8)
    return buffer[:size]

"""An array's elements as bytes: what every codec checks before it allocates or writes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from djlpy.errors import DTypeError, FormatError

Array = NDArray[Any]
NamedArray = tuple[str | None, Array]
Piece = bytes | memoryview

MAX_RANK = 32


class Deferred(NamedTuple):
    """An array to save that `read` gives when its turn comes, so that only one is in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Array]


def byte_count(shape: Sequence[object], dtype: np.dtype[Any], what: str) -> int:
    """Return the bytes of an array whose `shape` came from a file, if NumPy can make it."""
    sizes = [size for size in shape if type(size) is int and size >= 0]
    # NumPy overflows on the other sizes even when one of them is zero.
    if len(shape) > MAX_RANK or len(sizes) != len(shape) or math.prod(filter(None, sizes)) >> 56:
        raise FormatError(f"{what} has the impossible shape {str(tuple(shape))[:80]}.")
    return math.prod(sizes) * dtype.itemsize


def read_array(file: BinaryIO, shape: Sequence[int], dtype: np.dtype[Any], what: str) -> Array:
    """Read a writable array in native byte order. The caller has checked its size."""
    array = np.empty(shape, dtype)
    count = file.readinto(array.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
    if count != array.nbytes:
        raise FormatError(f"{what} is cut short: expected {array.nbytes} bytes, found {count}.")
    if dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        raise FormatError(f"{what} is damaged: a boolean is neither 0 nor 1.")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def element_bytes(array: Array) -> memoryview:
    """Return the elements, little-endian and row-major; a copy only if they are not so already."""
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return ordered.reshape(-1).view(np.uint8).data


def unsupported_dtype(name: str | None, array: Array | Deferred, format: str) -> DTypeError:
    """Return the error for an array that `format` cannot hold."""
    which = "An array" if name is None else f"Array {name!r}"
    return DTypeError(f"{which} has dtype {array.dtype}, which {format} cannot hold.")

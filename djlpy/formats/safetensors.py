"""The safetensors layout: a JSON header, then each array's bytes.

The `safetensors` package reads what is written here, and the reverse. It is not used because it
reorders arrays, cannot say which array a cut file lacks, and has no complex128.
"""

import json
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from djlpy.errors import FormatError, InvalidArgumentError, LimitError
from djlpy.formats.raw import (
    Array,
    Deferred,
    Piece,
    byte_count,
    element_bytes,
    read_array,
    unsupported_dtype,
)

MAX_HEADER_BYTES = 100_000_000  # the format's own limit

_METADATA = "__metadata__"
# Complex arrays are stored as real ones with a last axis of two, and listed under this key.
_COMPLEX = "djlpy.complex"
_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("bool"),
    **{f"U{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"I{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "C64": np.dtype("<c8"),
}
_CODES = {(dtype.kind, dtype.itemsize): code for code, dtype in _DTYPES.items()}


class Entry(NamedTuple):
    """An array's shape and dtype, and where in the file its bytes start and stop."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    start: int
    stop: int


def safetensors_pieces(
    arrays: Mapping[str, Array | Deferred], metadata: Mapping[str, str]
) -> Iterator[Piece]:
    """Yield the header, and then `arrays` in their order, one at a time."""
    header = json.dumps(_header(arrays, metadata), separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    if len(header) > MAX_HEADER_BYTES:
        raise LimitError(
            f"The names and metadata take {len(header):,} bytes; the limit is {MAX_HEADER_BYTES:,}."
        )
    yield len(header).to_bytes(8, "little") + header
    for name, array in arrays.items():
        yield element_bytes(_read(name, array) if isinstance(array, Deferred) else array)


def _read(name: str, deferred: Deferred) -> Array:
    """The header is already written, so another shape or dtype would spoil the file."""
    array = deferred.read()
    if (array.shape, array.dtype) != deferred[:2]:
        raise InvalidArgumentError(
            f"Expected array {name!r} to be {deferred.dtype} of shape {deferred.shape}; "
            f"received {array.dtype} of shape {array.shape}."
        )
    return array


def _header(
    arrays: Mapping[str, Array | Deferred], metadata: Mapping[str, str]
) -> dict[str, object]:
    if _METADATA in arrays:
        raise InvalidArgumentError(f"safetensors reserves the array name {_METADATA!r}.")
    if pairs := [name for name, array in arrays.items() if array.dtype.kind == "c"]:
        metadata = {**metadata, _COMPLEX: json.dumps(pairs)}
    header: dict[str, object] = {_METADATA: dict(metadata)} if metadata else {}
    start = 0
    for name, array in arrays.items():
        key, shape = (array.dtype.kind, array.dtype.itemsize), array.shape
        if array.dtype.kind == "c":
            key, shape = ("f", array.dtype.itemsize // 2), (*shape, 2)
        if key not in _CODES:
            raise unsupported_dtype(name, array, "safetensors")
        stop = start + math.prod(array.shape) * array.dtype.itemsize
        header[name] = {"dtype": _CODES[key], "shape": shape, "data_offsets": (start, stop)}
        start = stop
    return header


class SafetensorsReader:
    """A checked header, and arrays read on demand. `entries` is in the order of the data."""

    def __init__(self, file: BinaryIO, source: str) -> None:
        self._file, self._source = file, source
        size = file.seek(0, os.SEEK_END)
        header = self._read_header(size)
        data_start = file.tell()
        try:
            self.metadata: dict[str, str] = dict(header.pop(_METADATA, None) or {})
            pairs = set(json.loads(self.metadata.pop(_COMPLEX, "[]")))
            entries = {
                name: self._entry(name, fields, data_start, name in pairs)
                for name, fields in header.items()
            }
        except FormatError:
            raise
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise FormatError(f"{source} has a damaged header ({error!r}).") from error
        self.entries = dict(sorted(entries.items(), key=lambda item: item[1][2:]))
        self._check_layout(data_start, size)

    def read(self, name: str) -> Array:
        """Read one array."""
        shape, dtype, start, _ = self.entries[name]
        self._file.seek(start)
        return read_array(self._file, shape, dtype, self._describe(name))

    def _describe(self, name: str) -> str:
        return f"Array {name!r} of {self._source}"

    def _read_header(self, size: int) -> dict[str, Any]:
        self._file.seek(0)
        opening = self._file.read(9)
        length = int.from_bytes(opening[:8], "little")
        if opening[8:] != b"{" or length > MAX_HEADER_BYTES:
            problem = "is empty or cut short" if size < 9 else "is not a safetensors file"
            raise FormatError(f"{self._source} {problem}.")
        if 8 + length > size:
            raise FormatError(
                f"{self._source} is cut short in its header: "
                f"expected at least {8 + length} bytes, found {size}."
            )
        self._file.seek(8)
        try:
            header: dict[str, Any] = json.loads(self._file.read(length).decode())
        except (RecursionError, ValueError) as error:
            raise FormatError(f"{self._source} has a damaged header ({error}).") from error
        return header

    def _entry(self, name: str, fields: Any, data_start: int, is_pairs: bool) -> Entry:
        what = self._describe(name)
        if fields["dtype"] not in _DTYPES:
            raise FormatError(
                f"{what} has dtype {fields['dtype']!r}; expected one of {', '.join(_DTYPES)}."
            )
        shape, dtype = tuple(fields["shape"]), _DTYPES[fields["dtype"]]
        start, stop = (data_start + int.__index__(offset) for offset in fields["data_offsets"])
        needed = byte_count(shape, dtype, what)
        if stop - start != needed:
            raise FormatError(f"{what} has {stop - start} bytes, but its shape needs {needed}.")
        if not is_pairs:
            return Entry(shape, dtype, start, stop)
        if shape[-1:] != (2,) or fields["dtype"] not in ("F32", "F64"):
            raise FormatError(f"{what} is marked as complex, but is not pairs of floats.")
        return Entry(shape[:-1], np.dtype(f"<c{2 * dtype.itemsize}"), start, stop)

    def _check_layout(self, position: int, size: int) -> None:
        for name, entry in self.entries.items():
            if entry.start != position:
                raise FormatError(
                    f"{self._describe(name)} starts at byte {entry.start}; expected {position}."
                )
            if entry.stop > size:
                raise FormatError(
                    f"{self._describe(name)} is cut short: "
                    f"it ends at byte {entry.stop}, but there are only {size}."
                )
            position = entry.stop
        if position != size:
            raise FormatError(f"{self._source} has {size - position} bytes after its last array.")

"""The Deep Java Library's binary encoding: strings, shapes and array records."""

import os
import struct
from typing import Any, BinaryIO

import numpy as np

from djlpy.errors import FormatError, LimitError
from djlpy.formats.raw import (
    MAX_RANK,
    Array,
    NamedArray,
    Piece,
    byte_count,
    element_bytes,
    read_array,
    unsupported_dtype,
)

ARRAY_MAGIC = b"\x00\x04NDAR"
MAX_ARRAY_BYTES = 2**31 - 1
MAX_STRING_BYTES = 2**16 - 1

_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOLEAN": np.dtype("bool"),
    "COMPLEX64": np.dtype("complex64"),
    **{f"FLOAT{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
_TYPE_NAMES = {(dtype.kind, dtype.itemsize): name for name, dtype in _DTYPES.items()}


class DjlStream:
    """Reads fields in order. Every length is checked against the `remaining` bytes."""

    def __init__(self, file: BinaryIO, source: str) -> None:
        self.source, self._file = source, file
        self._size = self.remaining = file.seek(0, os.SEEK_END)
        file.seek(0)

    def damaged(self, problem: str) -> FormatError:
        """Return the error for something wrong at the current position."""
        return FormatError(f"{self.source}, at byte {self._size - self.remaining}: {problem}.")

    def peek(self, count: int) -> bytes:
        """Return up to `count` bytes without passing them."""
        ahead = self._file.read(count)
        self._file.seek(-len(ahead), os.SEEK_CUR)
        return ahead

    def take(self, count: int, what: str) -> bytes:
        """Read `count` bytes."""
        self._claim(count, what)
        return self._file.read(count)

    def integer(self, size: int, what: str) -> int:
        """Read a signed big-endian integer of `size` bytes."""
        return int.from_bytes(self.take(size, what), signed=True)

    def count(self, what: str, bytes_each: int) -> int:
        """Read how many things follow, each at least `bytes_each` long."""
        count = self.integer(4, f"the number of {what}")
        if not 0 <= count * bytes_each <= self.remaining:
            raise self.damaged(f"it claims {count} {what}, but {self.remaining} bytes are left")
        return count

    def string(self, what: str) -> str:
        """Read Java's modified UTF-8."""
        encoded = self.take(int.from_bytes(self.take(2, what)), what)
        try:
            halves = encoded.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
            return halves.encode("utf-16-be", "surrogatepass").decode("utf-16-be")
        except UnicodeError as error:
            raise self.damaged(f"{what} is not text") from error

    def shape(self, what: str) -> tuple[int, ...]:
        """Read a shape and skip its layout letters."""
        rank = self.count(f"axes for {what}", 8)
        if rank > MAX_RANK:
            raise self.damaged(f"{what} has {rank} axes; expected at most {MAX_RANK}")
        shape = struct.unpack(f">{rank}q", self.take(8 * rank, what))
        self.take(2 * self.count(f"layout letters for {what}", 2), what)
        return shape

    def array(self, what: str) -> NamedArray:
        """Read an array record."""
        if self.take(len(ARRAY_MAGIC), what) != ARRAY_MAGIC:
            raise self.damaged(f"{what} does not begin with the mark NDAR")
        version = self.integer(4, what)
        if version not in (1, 2, 3):
            raise self.damaged(f"{what} has version {version}; expected 1, 2 or 3")
        name = self.string(what) if version > 1 and self.integer(1, what) == 1 else None
        what = what if name is None or repr(name) in what else f"{what} ({name!r})"
        self.string(what)  # the storage kind: the elements are dense whatever it says
        type_name = self.string(what)
        if type_name not in _DTYPES:
            raise self.damaged(
                f"{what} has dtype {type_name[:40]!r}; expected one of {', '.join(_DTYPES)}"
            )
        shape = self.shape(what)
        order = self.take(1, what) if version > 2 else b"<"
        if order not in (b"<", b">"):
            raise self.damaged(f"{what} has byte order {order!r}; expected < or >")
        dtype = _DTYPES[type_name].newbyteorder("<" if order == b"<" else ">")
        return name, self._elements(shape, dtype, what)

    def finish(self, what: str) -> None:
        """Check that nothing follows `what`."""
        if self.remaining:
            raise self.damaged(f"{self.remaining} more bytes follow {what}")

    def _elements(self, shape: tuple[int, ...], dtype: np.dtype[Any], what: str) -> Array:
        named = f"{self.source}: {what}"
        needed, claimed = byte_count(shape, dtype, named), self.integer(4, what)
        if claimed != needed:
            raise self.damaged(f"{what} has {claimed} bytes, but its shape {shape} needs {needed}")
        self._claim(needed, what)
        return read_array(self._file, shape, dtype, named)

    def _claim(self, count: int, what: str) -> None:
        if count > self.remaining:
            raise self.damaged(
                f"{what} is cut short: expected {count} more bytes, found {self.remaining}"
            )
        self.remaining -= count


def array_record(name: str | None, array: Array) -> list[Piece]:
    """Return the pieces of an array record, version 3."""
    type_name = _TYPE_NAMES.get((array.dtype.kind, array.itemsize))
    if type_name is None:
        raise unsupported_dtype(name, array, "DJL's encoding")
    if array.nbytes > MAX_ARRAY_BYTES:
        raise LimitError(
            f"An array of {array.nbytes:,} bytes is past the {MAX_ARRAY_BYTES:,} that DJL's "
            "encoding holds. Use safetensors or npz."
        )
    rank = array.ndim
    return [
        ARRAY_MAGIC + struct.pack(">i?", 3, name is not None),
        b"" if name is None else _string(name),
        _string("DENSE") + _string(type_name),
        struct.pack(f">i{rank}qi", rank, *array.shape, rank) + b"\0?" * rank,
        struct.pack(">ci", b"<", array.nbytes),
        element_bytes(array),
    ]


def _string(text: str) -> bytes:
    units = np.frombuffer(text.encode("utf-16-be", "surrogatepass"), ">u2").tolist()
    halves = "".join(map(chr, units))
    encoded = halves.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(encoded) > MAX_STRING_BYTES:
        raise LimitError(
            f"A name of {len(encoded):,} bytes is past the {MAX_STRING_BYTES:,} that DJL reads."
        )
    return len(encoded).to_bytes(2) + encoded

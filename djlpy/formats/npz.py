"""NumPy's npy and npz. Sizes are checked before allocation, and nothing is unpickled."""

import io
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from djlpy.errors import FormatError, InvalidArgumentError
from djlpy.formats.raw import Array, byte_count, read_array, unsupported_dtype

_NUMERIC_KINDS = "biufc"
# How many times its stored size a member can unpack to. Deflate cannot do better.
_MAX_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
# zipfile and NumPy's header parser have no common error of their own.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, OverflowError),
    *(IndexError, RuntimeError, SyntaxError, TypeError, ValueError),
)


def encode_npz(arrays: Mapping[str, Array]) -> bytes:
    """Return an uncompressed npz in C order, the only order that DJL reads."""
    file = io.BytesIO()
    # np.savez would take arrays named "file" or "allow_pickle" for its own arguments.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            if array.dtype.kind not in _NUMERIC_KINDS:
                raise unsupported_dtype(name, array, "npz")
            member = zipfile.ZipInfo(f"{name}.npy")
            if member.filename != f"{name}.npy":
                raise InvalidArgumentError(f"npz cannot hold the array name {name!r}.")
            member.file_size = array.nbytes  # lets zipfile choose zip64 only when it is needed
            with archive.open(member, "w") as stream:
                npy.write_array(stream, np.asarray(array, order="C"), allow_pickle=False)
    return file.getvalue()


def read_npz(file: BinaryIO, size: int, source: str) -> list[tuple[str, Array]]:
    """Return the members of an npz of `size` bytes, in their order."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if sum(member.compress_size for member in members) > size:
                raise FormatError(f"{source} claims more content than its {size} bytes.")
            return [_read_member(archive, member, source) for member in members]
    except FormatError:
        raise
    except _DAMAGE as error:
        raise FormatError(f"{source} is a damaged or cut-short npz ({error}).") from error


def _read_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str
) -> tuple[str, Array]:
    name = member.filename.removesuffix(".npy")
    what = f"Array {name!r} of {source}"
    if member.compress_type not in _MAX_EXPANSION:
        raise FormatError(f"{what} is compressed by a method that NumPy does not write.")
    if member.file_size > _MAX_EXPANSION[member.compress_type] * member.compress_size:
        raise FormatError(
            f"{what} claims {member.file_size} bytes, which {member.compress_size} cannot hold."
        )
    stream: Any = archive.open(member)
    with stream:
        return name, read_npy(stream, member.file_size, what)


def read_npy(file: BinaryIO, size: int, what: str) -> Array:
    """Return the array of an npy of `size` bytes."""
    try:
        major, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about the spelling of the header
            shape, is_fortran, dtype = read_header(file)
    except _DAMAGE as error:
        raise FormatError(f"{what} has a damaged npy header ({error}).") from error
    if dtype.kind not in _NUMERIC_KINDS:
        raise FormatError(f"{what} has dtype {dtype}; expected booleans or numbers.")
    needed, present = byte_count(shape, dtype, what), size - file.tell()
    if needed != present:
        raise FormatError(f"{what} has {present} bytes, but its shape {shape} needs {needed}.")
    if is_fortran:
        return read_array(file, shape[::-1], dtype, what).T
    return read_array(file, shape, dtype, what)

"""Lists of optionally named arrays, in the three formats that DJL's NDList reads and writes."""

import io
import os
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from djlpy.errors import FormatError, InvalidArgumentError
from djlpy.formats.djl_stream import ARRAY_MAGIC, DjlStream, array_record
from djlpy.formats.files import StrPath, atomic_write, open_seekable
from djlpy.formats.raw import Array, NamedArray, Piece
from djlpy.formats.safetensors import SafetensorsReader, safetensors_pieces

_SMALLEST_RECORD = 26


def encode_list(items: Sequence[NamedArray], format: str = "ndlist") -> bytes:
    """Encode (name or None, array) pairs as "ndlist" (DJL's own), "npz" or "safetensors"."""
    return b"".join(_pieces(items, format))


def decode_list(data: bytes, source: str = "The data") -> list[NamedArray]:
    """Decode any of the three formats, or an npy, told apart by content.

    The arrays are writable and share nothing with `data`. Errors call the data `source`.
    """
    return _read(io.BytesIO(data), source)


def save_list(path: StrPath, items: Sequence[NamedArray], format: str) -> None:
    """Write what `encode_list` returns to a file, atomically."""
    with atomic_write(path) as file:
        file.writelines(_pieces(items, format))


def load_list(path: StrPath) -> list[NamedArray]:
    """Read a file as `decode_list` reads bytes, straight into the arrays."""
    with open_seekable(path) as file:
        return _read(file, str(path))


def _pieces(items: Sequence[NamedArray], format: str) -> Iterable[Piece]:
    if format == "ndlist":
        pieces = (piece for name, array in items for piece in array_record(name, array))
        return [len(items).to_bytes(4), *pieces]
    if format == "npz":
        from djlpy.formats.npz import encode_npz  # zipfile is slow to import

        return [encode_npz(_by_name(items, format))]
    if format == "safetensors":
        return safetensors_pieces(_by_name(items, format), {})
    raise InvalidArgumentError(
        f"Expected the format 'ndlist', 'npz' or 'safetensors'; received {format!r}."
    )


def _read(file: BinaryIO, source: str) -> list[NamedArray]:
    opening, size = file.read(10), file.seek(0, os.SEEK_END)
    file.seek(0)
    if opening.startswith((b"PK\3\4", b"PK\5\6", b"\x93NUMPY")):
        from djlpy.formats.npz import read_npy, read_npz

        if opening.startswith(b"PK"):
            return _without_default_names(read_npz(file, size, source))
        return [(None, read_npy(file, size, source))]
    if opening[8:9] == b"{":
        reader = SafetensorsReader(file, source)
        return _without_default_names((name, reader.read(name)) for name in reader.entries)
    if not ARRAY_MAGIC.startswith(opening[4:]):
        raise FormatError(f"{source} is not an ND list, npz, npy or safetensors file.")
    stream = DjlStream(file, source)
    count = stream.count("arrays", _SMALLEST_RECORD)
    items = [stream.array(f"array {index}") for index in range(count)]
    stream.finish(f"its {count} arrays")
    return items


def _by_name(items: Sequence[NamedArray], format: str) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    unnamed = 0
    for name, array in items:
        if name is None:
            name, unnamed = f"arr_{unnamed}", unnamed + 1
        if name in arrays:
            raise InvalidArgumentError(
                f"Two arrays would be called {name!r}, and {format} needs distinct names."
            )
        arrays[name] = array
    return arrays


def _without_default_names(items: Iterable[tuple[str, Array]]) -> list[NamedArray]:
    result: list[NamedArray] = []
    unnamed = 0
    for name, array in items:
        is_default = name == f"arr_{unnamed}"
        unnamed += is_default
        result.append((None if is_default else name, array))
    return result

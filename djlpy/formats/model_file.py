"""Model files: safetensors with a kind, a format version and JSON metadata."""

import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from djlpy.errors import FormatError, InvalidArgumentError
from djlpy.formats.files import StrPath, atomic_write, open_seekable
from djlpy.formats.raw import Array, Deferred
from djlpy.formats.safetensors import SafetensorsReader, safetensors_pieces

_KEY = "djlpy"


def save_model(
    path: StrPath,
    kind: str,
    version: int,
    arrays: Mapping[str, Array | Deferred],
    metadata: Mapping[str, Any] | None = None,
    *,
    overwrite: bool = True,
) -> None:
    """Write `arrays`, and `metadata` that JSON can hold, atomically.

    `kind` says what the file holds, in words that fit "expected a ... file".
    """
    record = {"kind": kind, "version": version, "metadata": dict(metadata or {})}
    text = json.dumps(record, separators=(",", ":"), default=_plain_value)
    with atomic_write(path, overwrite=overwrite) as file:
        file.writelines(safetensors_pieces(arrays, {_KEY: text}))


def _plain_value(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufU":
        return value.tolist()
    raise InvalidArgumentError(f"Metadata must fit in JSON; received a {type(value).__name__}.")


class ModelFile:
    """An open model file of the expected `kind`, no newer than `version`. Use it in a `with`.

    Opening checks the whole layout, so a file that is cut short is refused before any array is
    read. `shapes` maps each array's name to its shape, in the order saved.
    """

    def __init__(self, path: StrPath, kind: str, version: int) -> None:
        self._path = path
        self._file = open_seekable(path)
        try:
            self._reader = SafetensorsReader(self._file, str(path))
            self.metadata = self._checked_metadata(kind, version)
        except BaseException:
            self.close()
            raise
        self.shapes = {name: entry.shape for name, entry in self._reader.entries.items()}

    def read(self, name: str, shape: tuple[int, ...] | None = None) -> Array:
        """Read one array into new memory. It must have `shape`, if that is given."""
        if name not in self.shapes:
            raise FormatError(f"{self._path} has no array {name!r}.")
        if shape is not None and self.shapes[name] != tuple(shape):
            raise FormatError(
                f"Array {name!r} of {self._path} has shape {self.shapes[name]}; expected {shape}."
            )
        return self._reader.read(name)

    def read_all(self) -> dict[str, Array]:
        """Read every array."""
        return {name: self._reader.read(name) for name in self.shapes}

    def close(self) -> None:
        """Close the file. Arrays that were read stay valid."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _checked_metadata(self, kind: str, version: int) -> dict[str, Any]:
        if _KEY not in self._reader.metadata:
            raise FormatError(f"{self._path} was not saved by djlpy; expected a {kind} file.")
        try:
            record = json.loads(self._reader.metadata[_KEY])
            found, is_newer = record["kind"], record["version"] > version
            metadata = dict(record["metadata"])
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise FormatError(f"{self._path} has damaged metadata ({error!r}).") from error
        if found != kind:
            raise FormatError(f"{self._path} is a {found} file; expected a {kind} file.")
        if is_newer:
            raise FormatError(
                f"{self._path} has format version {record['version']}, "
                f"and this djlpy reads up to version {version}. Upgrade djlpy."
            )
        return metadata

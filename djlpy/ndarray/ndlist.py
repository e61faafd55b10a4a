"""A list of arrays."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from djlpy.errors import DTypeError, IndexingError, InvalidArgumentError, ShapeError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.planning import not_an_array

if TYPE_CHECKING:
    from djlpy.formats import StrPath
    from djlpy.formats.raw import NamedArray
    from djlpy.ndarray.manager import NDManager

Format = Literal["ndlist", "npz", "safetensors"]
_BY_SUFFIX: dict[str, Format] = {".ndlist": "ndlist", ".npz": "npz", ".safetensors": "safetensors"}


class NDList(list[NDArray]):
    """Arrays that are moved, closed and saved together: `NDList(a, b)` or `NDList([a, b])`."""

    def __init__(self, *arrays: NDArray | Iterable[NDArray]) -> None:
        for item in arrays:
            if isinstance(item, NDArray) or not isinstance(item, Iterable):
                self.append(item)
            else:
                self.extend(item)
        for array in self:
            if not isinstance(array, NDArray):
                raise not_an_array("NDList", array)

    def head(self) -> NDArray:
        """The first array."""
        if not self:
            raise IndexingError("the NDList is empty")
        return self[0]

    def singleton_or_throw(self) -> NDArray:
        """The only array."""
        if len(self) != 1:
            raise ShapeError(f"expected an NDList of one array, but it has {len(self)}")
        return self[0]

    def get(self, name: str) -> NDArray | None:
        """The first array with this name, if there is one."""
        return next((array for array in self if array.name == name), None)

    def __contains__(self, array: object) -> bool:
        return any(item is array for item in self)

    def index(self, array: NDArray) -> int:  # type: ignore[override]
        """Where this very array is. A list's own search would compare elements."""
        for place, item in enumerate(self):
            if item is array:
                return place
        raise InvalidArgumentError("the array is not in the NDList")

    def remove(self, array: NDArray) -> None:
        """Take this very array out of the list."""
        del self[self.index(array)]

    def attach(self, manager: NDManager) -> Self:
        """Move all the arrays to `manager`, or none."""
        return manager.attach(self)

    def temp_attach(self, manager: NDManager) -> Self:
        """Move all the arrays to `manager` until it closes, or none."""
        return manager.temp_attach(self)

    def detach(self) -> Self:
        """Take all the arrays out of their managers, or none."""
        for manager, array in [(array.manager, array) for array in self]:
            manager._unowned.attach(array)
        return self

    def close(self) -> None:
        """Close every array."""
        for array in self:
            array.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def encode(self, format: Format = "ndlist") -> bytes:
        """The arrays and their names as bytes: DJL's own encoding, npz or safetensors."""
        from djlpy.formats import encode_list

        return encode_list(self._named(), format)

    @classmethod
    def decode(cls, data: bytes, manager: NDManager, source: str = "The data") -> NDList:
        """Read bytes in any of the formats of `encode`. Errors call them `source`."""
        from djlpy.formats import decode_list

        if not isinstance(data, bytes | bytearray | memoryview):
            raise DTypeError(f"decode reads bytes, not a {type(data).__name__}; load reads a file")
        return cls._of(decode_list(data, source), manager)

    def save(self, path: StrPath) -> None:
        """Write a .ndlist, .npz or .safetensors file, atomically."""
        from djlpy.formats import save_list

        suffix = Path(path).suffix.lower()
        if suffix not in _BY_SUFFIX:
            raise InvalidArgumentError(f"{path} must end in one of {', '.join(_BY_SUFFIX)}")
        save_list(path, self._named(), _BY_SUFFIX[suffix])

    @classmethod
    def load(cls, path: StrPath, manager: NDManager) -> NDList:
        """Read a file in any of the formats of `encode`, whatever its name."""
        from djlpy.formats import load_list

        return cls._of(load_list(path), manager)

    def _named(self) -> list[NamedArray]:
        return [(array.name, array._on_host()) for array in self]

    @classmethod
    def _of(cls, items: Iterable[NamedArray], manager: NDManager) -> NDList:
        arrays = cls()
        for name, values in items:
            arrays.append(manager._adopt(values))
            arrays[-1].name = name
        return arrays

    def __repr__(self) -> str:
        items = [
            "closed" if a.is_closed else f"{a.name + ': ' if a.name else ''}{a._spec}" for a in self
        ]
        return f"NDList({', '.join(items)})"

# mypy: disable-error-code="misc"
"""Reading and writing parts of an array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from djlpy.dtypes import DTypeLike, as_dtype
from djlpy.errors import DTypeError, IndexingError
from djlpy.ndarray import subscript
from djlpy.ndarray.index import NDIndex
from djlpy.ndarray.mutation import overwrite
from djlpy.ndarray.recipes import composite
from djlpy.ndarray.selection import index_array
from djlpy.ndarray.subscript import as_value
from djlpy.ops import along, indexing
from djlpy.ops.rules import one_axis

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

Indices: TypeAlias = "NDArray | int | Sequence[Any] | np.ndarray[Any, Any]"


class IndexingMethods:
    """Reading and writing parts of an array."""

    __slots__ = ()

    __getitem__ = subscript.read
    __setitem__ = subscript.write
    _overwrite = overwrite

    def get(self: NDArray, index: Any, *args: Any) -> NDArray:
        """`x[index]`, where the index may be a string with `{}` for each of `args`."""
        if args and not isinstance(index, str):
            raise IndexingError("only an index string takes further arguments; write x[i, j]")
        return subscript.read(self, NDIndex(index, *args) if args else index)

    def set(self: NDArray, index: Any, value: Any) -> None:
        """`x[index] = value`, where the index may be a string or an `NDIndex`."""
        subscript.write(self, index, value)

    def __len__(self: NDArray) -> int:
        if not self._spec.ndim:
            raise DTypeError("a 0-d array has no length")
        return self._spec.shape[0]

    def __iter__(self: NDArray) -> Iterator[NDArray]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self: NDArray, value: Any) -> bool:
        return bool(self.eq(value).any())

    def take(self: NDArray, indices: Indices, axis: int | None = None) -> NDArray:
        """The slices at `indices` along an axis; without one, elements of the flattened array."""
        x = self.flatten() if axis is None else self
        return composite(indexing.take, (x, index_array(self, indices)), axis or 0)

    def gather(self: NDArray, indices: Indices, axis: int) -> NDArray:
        """One element along an axis for each index, as NumPy's `take_along_axis`."""
        return composite(along.take_along, (self, index_array(self, indices)), axis)

    def boolean_mask(self: NDArray, mask: Indices, axis: int = 0) -> NDArray:
        """The slices from `axis` on at which `mask` is true."""
        return self[
            (*[indexing.ALL] * one_axis(axis, self.ndim), index_array(self, mask).to_type(bool))
        ]

    def put(self: NDArray, indices: Indices, values: Any) -> NDArray:
        """A copy with `values` at these places of the flattened array."""
        return composite(along.put, (self, index_array(self, indices), as_value(self, values)))

    def scatter(self: NDArray, indices: Indices, values: Any, axis: int) -> NDArray:
        """A copy with `values` where `gather` would read. At a repeated index the last wins."""
        arrays = (self, index_array(self, indices), as_value(self, values))
        return composite(along.put_along, arrays, axis, False)

    def scatter_add(self: NDArray, indices: Indices, values: Any, axis: int) -> NDArray:
        """A copy with `values` added where `gather` would read. Repeated indices all count."""
        arrays = (self, index_array(self, indices), as_value(self, values))
        return composite(along.put_along, arrays, axis, True)

    def _add_at(self: NDArray, index: tuple[Any, ...], values: Any) -> None:
        subscript.scatter(indexing.SCATTER_ADD, self, index, as_value(self, values))

    def nonzero(self: NDArray) -> tuple[NDArray, ...]:
        """The positions of the nonzero elements, one array for each axis."""
        return indexing.nonzero(self)

    def one_hot(self: NDArray, depth: int, dtype: DTypeLike = "float32") -> NDArray:
        """For each label, a row of length `depth` that is 1 at the label and 0 elsewhere."""
        return composite(along.one_hot, (self,), depth, as_dtype(dtype))

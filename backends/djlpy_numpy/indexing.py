"""Indexing on the CPU. NumPy is several times faster with one flat index than with several."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.errors import IndexingError
from djlpy.ops.checks import out_of_range
from djlpy.ops.indexing import ALL, ARRAY, Key, filled
from djlpy.ops.spec import Shape, Spec

_SMALL = 1 << 10
"""Elements, up to which computing flat positions costs more than it gains."""


def checked_indices(indices: Any, size: int) -> Any:
    """Make indices non-negative, or raise. Usually they are already, which one pass shows."""
    unsigned = indices.view(np.uint64)
    if indices.size > _SMALL:
        largest = unsigned.max()
    else:
        largest = unsigned.item(unsigned.argmax()) if indices.size else -1
    if largest < size:
        return indices
    if indices.min() < -size or indices.max() >= size:
        raise IndexingError(out_of_range(size))
    return indices % size


def _compact(index: Any) -> Any:
    """An index array without the repeats that broadcasting gave it."""
    return index[tuple([ALL if stride else slice(1) for stride in index.strides])]


def _flat_positions(shape: Shape, indices: Sequence[Any]) -> Any:
    """The positions, among the leading axes of `shape`, that one index an axis picks."""
    terms = [
        _compact(index) * step if (step := math.prod(shape[axis:])) > 1 else _compact(index)
        for axis, index in enumerate(indices, 1)
    ]
    first, *others = sorted(terms, key=np.size)
    return np.broadcast_to(sum(others, first), indices[0].shape)


def _leads(x: Any, key: Key, count: int) -> bool:
    """Whether the key is `count` index arrays for the first axes of a C-ordered array."""
    return x.flags.c_contiguous and key == (ARRAY,) * count + (ALL,) * (len(key) - count)


def _gather(x: Any, *args: Any) -> Any:
    key, count = args[-1], len(args) - 1
    if count == 1 and key.count(ALL) == len(key) - 1:
        axis = key.index(ARRAY)
        # `take` is the faster, but first copies the whole of an array that is not in C order.
        copy_pays = axis > 0 and not x.flags.f_contiguous and args[0].size >= x.shape[axis] // 2
        if x.flags.c_contiguous or copy_pays:
            return x.take(args[0], axis)
    if args[0].size > _SMALL and _leads(x, key, count):
        rows = x.reshape(math.prod(x.shape[:count]), *x.shape[count:])
        return rows.take(_flat_positions(x.shape[:count], args[:-1]), 0)
    return x[filled(key, args)]


def scatter(x: Any, values: Any, *args: Any) -> Any:
    """Write in order, so that the last of a repeated index wins."""
    *indices, key = args
    if values.size > _SMALL and len(indices) == x.ndim > 1 and _leads(x, key, x.ndim):
        x.reshape(-1)[_flat_positions(x.shape, indices).ravel()] = values.ravel()
        return x
    # NumPy goes through the indices and values in their memory order.
    if indices[0].ndim > 1 or min(values.strides + indices[0].strides) < 0:
        values, indices = np.ascontiguousarray(values), list(map(np.ascontiguousarray, indices))
    x[filled(key, indices)] = values
    return x


def _scatter_add(x: Any, values: Any, *args: Any) -> Any:
    *indices, key = args
    first, count = key.index(ARRAY), len(indices)
    adjacent = key[:first] == (ALL,) * first and _leads(x, key[first:], count)
    if values.size <= _SMALL // 4 or not adjacent:
        np.add.at(x, filled(key, indices), values)
        return x
    flat, values, width = x.reshape(-1), values.ravel(), math.prod(x.shape[first + count :])
    if x.dtype == np.float32 and width % 2 == 0:
        # Two floats are added at once as a complex number.
        flat, values, width = flat.view(np.complex64), values.view(np.complex64), width // 2
    places = _flat_positions(x.shape[first : first + count], indices)
    if width > 1:
        places = (places * width)[..., None] + np.arange(width)
    if first:
        step = flat.size // math.prod(x.shape[:first])
        places = np.arange(0, flat.size, step)[:, None] + places.ravel()
    np.add.at(flat, places.ravel(), values)
    return x


def _grid(shape: Shape, axis: int) -> list[Any]:
    """For each axis but `axis`, its positions, shaped to broadcast."""
    return list(np.ix_(*[np.arange(1 if a == axis else size) for a, size in enumerate(shape)]))


def _positions_along(shape: Shape, indices: Spec, axis: int) -> Kernel:
    """A function from indices along an axis to positions in the flattened array."""
    step = np.array(math.prod(shape[axis + 1 :]))

    def find_starts() -> Any:
        return np.ravel_multi_index(_grid(shape, axis), shape)

    if len(shape) == 1:
        return np.asarray
    # A plan outlives its arrays, so it keeps only a small table. A whole one is added sooner.
    if math.prod(shape) > _SMALL * shape[axis]:
        return lambda indices: (indices if step == 1 else indices * step) + find_starts()
    starts = find_starts()
    starts = np.broadcast_to(starts, indices.shape).copy() if indices.size <= _SMALL else starts
    return starts.__add__ if step == 1 else lambda indices: indices * step + starts


def _take_along_axis(x: Spec, indices: Spec, axis: int) -> Kernel | None:
    if not x.size:
        return None
    positions, small = _positions_along(x.shape, indices, axis), x.size <= _SMALL

    def take_along_axis(x: Any, indices: Any) -> Any:
        if small or x.flags.c_contiguous:
            return x.take(positions(indices))
        return np.take_along_axis(x, indices, axis)

    return take_along_axis


def _put_along_axis(x: Spec, indices: Spec, values: Spec, axis: int, add: bool) -> Kernel | None:
    if not x.size:
        return None
    positions = _positions_along(x.shape, indices, axis)
    write: Kernel = np.add.at if add else operator.setitem

    def put_along_axis(x: Any, indices: Any, values: Any) -> Any:
        out = x.copy()
        write(out.ravel(), positions(indices).ravel(), values.ravel())
        return out

    return put_along_axis


def _unravel(flat: Spec, shape: Shape) -> Kernel | None:
    # One call, but it divides element by element; `//` by a number is vectorised.
    return (lambda flat: np.unravel_index(flat, shape)) if 0 < flat.size <= 512 else None


KERNELS: Kernels = {
    "checked_indices": checked_indices,
    "flatnonzero": lambda x: x.ravel().nonzero()[0],
    "gather": _gather,
    "put_along_axis": Specialized(_put_along_axis),
    "scatter": scatter,
    "scatter_add": _scatter_add,
    "take_along_axis": Specialized(_take_along_axis),
    "unravel": Specialized(_unravel),
}

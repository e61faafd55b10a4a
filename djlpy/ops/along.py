"""Reading and writing one element along an axis for each index."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import DType, int64
from djlpy.errors import DataError, ShapeError
from djlpy.ops.checks import require
from djlpy.ops.indexing import along, checked
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.rules import ANY, as_shape, counter, one_axis, resized
from djlpy.ops.samples import assigned, sample
from djlpy.ops.spec import Shape, Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _index(x: NDArray, indices: NDArray, axis: int) -> tuple[NDArray, ...]:
    """The index that picks `indices` along an axis and keeps its place on the others."""
    if indices.ndim != x.ndim:
        raise ShapeError(f"expected indices with {x.ndim} axes, received shape {indices.shape}")
    return tuple(indices if other == axis else along(x, other) for other in range(x.ndim))


def _lines_up(x: NDArray, indices: NDArray, axis: int) -> bool:
    return indices.ndim == x.ndim and resized(indices.shape, axis, 0) == resized(x.shape, axis, 0)


def _zeros(like: NDArray, shape: Shape, dtype: DType) -> NDArray:
    """Zeros that take no memory, for an op that copies them."""
    return like.manager.zeros((), dtype).broadcast(shape)


def take_along_gradient(g: NDArray, out: Spec, x: Any, indices: NDArray, axis: int) -> NDArray:
    """Add each element of `g` where it was taken from."""
    return PUT_ALONG(_zeros(g, x.shape, g.dtype), indices, g, axis, True)


TAKE_ALONG = Op(
    "take_along_axis",
    2,
    lambda x, indices, axis: Decision(Result(x.dtype, indices.shape), (axis,)),
    each(take_along_gradient, None),
    saves="indices",
    portable=lambda x, indices, axis: x[_index(x, indices, axis)],
)
"""For checked indices that have x's shape on every other axis."""


def take_along(x: NDArray, indices: NDArray, axis: int) -> NDArray:
    """Pick one element along an axis for each index."""
    axis = one_axis(axis, x.ndim)
    if _lines_up(x, indices, axis):
        return TAKE_ALONG(x, checked(x, indices, x.shape[axis]), axis)
    return x[_index(x, indices, axis)]


def _put(x: NDArray, indices: NDArray, values: NDArray, axis: int, add: bool) -> NDArray:
    copy = x.duplicate()
    (copy._add_at if add else copy.set)(_index(x, indices, axis), values)
    return copy


def _target_gradient(
    g: NDArray, out: Spec, x: Any, indices: NDArray, values: Any, axis: int, add: bool
) -> NDArray:
    return g if add else PUT_ALONG(g, indices, _zeros(g, indices.shape, g.dtype), axis, False)


def _values_gradient(
    g: NDArray, out: Spec, x: Any, indices: NDArray, values: Any, axis: int, add: bool
) -> NDArray:
    taken = TAKE_ALONG(g, indices, axis)
    if add:
        return taken
    # Of the values written to one place, only the last is in the result.
    order = along(taken, axis).to_type(counter(taken.shape[axis])).broadcast(taken.shape)
    written = PUT_ALONG(_zeros(g, g.shape, order.dtype), indices, order, axis, False)
    return (TAKE_ALONG(written, indices, axis) == order).where(taken, 0)


PUT_ALONG: Op = Op(
    "put_along_axis",
    3,
    lambda x, indices, values, *params: Decision(Result(x.dtype, x.shape), params),
    each(_target_gradient, None, _values_gradient),
    saves="indices",
    portable=_put,
)
"""`(x, indices, values, axis, add)`: a C-ordered copy of x with the values added, or written so
that the last wins. Indices are as for `TAKE_ALONG`; values have their shape and x's dtype."""


def put_along(x: NDArray, indices: NDArray, values: NDArray, axis: int, add: bool) -> NDArray:
    """A copy with `values` written, or added, where `take_along` would read."""
    axis = one_axis(axis, x.ndim)
    if not _lines_up(x, indices, axis) or values.ndim > x.ndim:
        return _put(x, indices, values, axis, add)
    spread = values if values.shape == indices.shape else values.broadcast(indices.shape)
    return PUT_ALONG(x, checked(x, indices, x.shape[axis]), spread, axis, add)


def _put_reference(x: Any, indices: Any, values: Any) -> Any:
    x = x.copy()
    np.put_along_axis(x, indices, values, 1)
    return x


def _add_reference(x: Any, indices: Any, values: Any) -> Any:
    x = x.copy()
    np.add.at(x, (np.arange(len(x))[:, None], indices), values)
    return x


for _name, _indices in [("", "mk:index"), (", broadcast", "1k:index")]:
    sample(
        f"gather{_name}",
        lambda x, i: x.gather(i, 1),
        "mn",
        _indices,
        reference=lambda x, i: np.take_along_axis(x, i, 1),
        kinds=ANY,
    )
    sample(
        f"scatter{_name}",
        lambda x, i, v: x.scatter(i, v, 1),
        "mn",
        _indices,
        "mk",
        reference=_put_reference,
    )
    sample(
        f"scatter_add{_name}",
        lambda x, i, v: x.scatter_add(i, v, 1),
        "mn",
        _indices,
        "mk",
        reference=_add_reference,
    )


def put(x: NDArray, indices: NDArray, values: NDArray) -> NDArray:
    """A copy with `values` at these places of the flattened array."""
    if indices.ndim != 1:
        indices, values = indices.flatten(), values.broadcast(indices.shape).flatten()
    return put_along(x.flatten(), indices, values, 0, False).reshape(x.shape)


sample(
    "put",
    lambda x, i, v: x.put(i, v),
    "mn",
    "k:index",
    "k",
    reference=lambda x, i, v: assigned(x.ravel(), i, v).reshape(x.shape),
)


def one_hot(labels: NDArray, depth: int, dtype: DType) -> NDArray:
    """Rows that are 1 at each label and 0 elsewhere."""
    (depth,), indices = as_shape([depth]), labels.to_type(int64)
    valid = (indices >= 0) & (indices < depth)
    valid = valid & (indices == labels) if labels.dtype.kind == "f" else valid
    require(valid, DataError, f"one_hot: a label is not a whole number from 0 to {depth - 1}")
    # Clipping keeps a GPU inside the buffer until a deferred check is read.
    column = (indices.clip(0, depth - 1) if labels.device.is_gpu else indices).expand_dims(-1)
    ones = labels.manager.ones((), dtype).broadcast(column.shape)
    return PUT_ALONG(
        _zeros(labels, (*labels.shape, depth), dtype), column, ones, labels.ndim, False
    )


sample(
    "one_hot",
    lambda x, labels: labels.one_hot(len(x), x.dtype),
    "n",
    "m:index",
    reference=lambda x, labels: np.eye(len(x), dtype=x.dtype)[labels],
    kinds=ANY,
)

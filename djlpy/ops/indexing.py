"""Reading and writing parts of an array.

A `key` is a NumPy index that the core has made ready: integers are in range, slices have positive
steps and there is no ellipsis. In the key of a gather or scatter, each `ARRAY` stands for the next
index operand; those are non-negative int64 arrays of one shape with at least one axis, and the key
has no integers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import bool_, int64
from djlpy.errors import ShapeError
from djlpy.ops.checks import CHECKED_INDICES
from djlpy.ops.op import Decision, Op, Partial, Result, each
from djlpy.ops.rules import ANY, counter, one_axis, resized
from djlpy.ops.samples import assigned, sample
from djlpy.ops.spec import Shape, Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

Key = tuple[Any, ...]
ARRAY = "array"
ALL = slice(None)
_DENSE_UP_TO = 4096
"""Elements of a gradient that is built whole, as that can be a recipe."""


def filled(key: Key, indices: Sequence[Any]) -> Key:
    """`key` with the index arrays in their places."""
    remaining = iter(indices)
    return tuple([next(remaining) if item is ARRAY else item for item in key])


def _read_rule(x: Spec, *args: Any) -> Decision:
    return Decision(Result(x.dtype, args[-1]))


def _write_rule(x: Spec, *_: Spec) -> Decision:
    return Decision(Result(x.dtype, x.shape))


def _slice_gradient(g: NDArray, out: Spec, x: Spec, key: Key) -> Partial:
    def add_into(total: NDArray, is_zero: bool) -> None:
        part = g if is_zero else SLICE.on((total,), (out.shape,), (key,)) + g
        total._overwrite(ASSIGN, (part,), key)

    return Partial(add_into)


def _assign_gradient(
    needed: Sequence[bool], g: NDArray, out: Spec, x: Spec, value: Spec, key: Key
) -> list[NDArray]:
    part = g[key].duplicate()
    g[key] = 0
    return [g, part]


SLICE = Op("slice", 1, _read_rule, each(_slice_gradient), memory="view")
"""`x[key]`. Its parameter is the result's shape, and the key is unkeyed."""
ASSIGN = Op("assign", 2, _write_rule, _assign_gradient, memory="overwrites")
"""`x[key] = value`, for a value of x's dtype that broadcasts to that part."""


def _gather_gradient(
    needed: Sequence[bool], g: NDArray, out: Spec, x: Spec, *args: Any
) -> list[NDArray | Partial]:
    *indices, key = args
    if x.size > _DENSE_UP_TO:
        return [Partial(lambda total, _: total._overwrite(SCATTER_ADD, (g, *indices), key))]
    gradient = g.manager.zeros(x.shape, g.dtype)
    gradient._overwrite(SCATTER_ADD, (g, *indices), key)
    return [gradient]


def _scatter_gradient(
    needed: Sequence[bool], g: NDArray, out: Spec, x: Spec, value: Spec, *args: Any
) -> list[NDArray | None]:
    *indices, key = args
    part = None
    if needed[1]:
        # Of the values written to one place, only the last is in the result.
        index, dtype = filled(key, indices), counter(value.size)
        order = g.manager.arange(value.size, dtype=dtype).reshape(value.shape)
        written = g.manager.zeros(g.shape, dtype)
        written[index] = order
        part = (_gathered(written, value, args) == order).where(_gathered(g, value, args), 0)
    if needed[0]:
        # Equal values need no order.
        zeros = g.manager.zeros((), g.dtype).broadcast(value.shape)
        g._overwrite(SCATTER, (zeros, *indices), key)
    return [g, part]


def _gathered(x: NDArray, value: Spec, args: Sequence[Any]) -> NDArray:
    """The part of `x` that a scatter of `value` with these indices and key writes to."""
    return GATHER.on((x, *args[:-1]), (value.shape,), (args[-1],))


def _scatter_add_gradient(
    needed: Sequence[bool], g: NDArray, out: Spec, x: Spec, value: Spec, *args: Any
) -> list[NDArray]:
    return [g, _gathered(g, value, args)]


GATHER = Op("gather", None, _read_rule, _gather_gradient, saves="indices")
SCATTER = Op("scatter", None, _write_rule, _scatter_gradient, saves="indices", memory="overwrites")
"""`x[key] = value`, for a value of the part's whole shape."""
SCATTER_ADD = Op(
    "scatter_add", None, _write_rule, _scatter_add_gradient, saves="indices", memory="overwrites"
)
NONZERO = Op(
    "flatnonzero", 1, lambda x: Decision(Result(int64, None), (), [bool_]), data_dependent=True
)


sample("index by a number", lambda x: x[1], "mn", kinds=ANY)
sample("index by slices", lambda x: x[1:, None, ::2], "mn", kinds=ANY)
sample("index backwards", lambda x: x[..., ::-2], "mn")
sample("index by an array", lambda x, i: x[i], "nm", "k:index", kinds=ANY)
sample("index by arrays", lambda x, i, j: x[i, :, j], "n2n", "m1:index", "k:index")
sample("index by a mask", lambda x, mask: x[mask], "mn", "mn:mask")
sample("assign to slices", lambda x, v: assigned(x, np.s_[::-2], v), "mn", "n")
sample("assign by an array", lambda x, i, v: assigned(x, i, v), "nk", "m:index", "mk")
sample("assign by a mask", lambda x, mask: assigned(x, mask, 3), "mn", "mn:mask")


def narrow(x: NDArray, axis: int, start: int | None, stop: int | None) -> NDArray:
    """A slice along a non-negative axis. Unlike the result of an index, it can be written to."""
    start, stop, _ = slice(start, stop).indices(x.shape[axis])
    stop = max(start, stop)
    key = (*[ALL] * axis, slice(start, stop))
    return SLICE.on((x,), (resized(x.shape, axis, stop - start),), (key,))


def along(x: NDArray, axis: int) -> NDArray:
    """The positions on one axis of `x`, shaped to broadcast against it."""
    axis = one_axis(axis, x.ndim)
    return x.manager.arange(x.shape[axis]).reshape(resized((1,) * x.ndim, axis, x.shape[axis]))


def checked(x: NDArray, indices: NDArray, size: int) -> NDArray:
    """Indices into an axis of `x`, as non-negative int64, in a manager that cannot be capped."""
    return x._dispatch(CHECKED_INDICES, (indices,), (size,), (), x._manager._unowned)


def take(x: NDArray, indices: NDArray, axis: int) -> NDArray:
    """Pick whole slices along an axis."""
    shape = x.shape
    axis = one_axis(axis, len(shape))
    taken = (*shape[:axis], *indices.shape, *shape[axis + 1 :])
    if indices.ndim == 0:
        return take(x, indices.reshape(1), axis).reshape(taken)
    key = (*[ALL] * axis, ARRAY)
    return GATHER.on((x, checked(x, indices, shape[axis])), (taken,), (key,))


def take_valid(x: NDArray, rows: NDArray) -> NDArray:
    """`x[rows]`, for a vector of int64 that is known to be non-negative and in range."""
    return x._dispatch(GATHER, (x, rows), (rows._spec.shape + x._spec.shape[1:],), ((ARRAY,),))


sample("take", lambda x, i: x.take(i, axis=1), "mn", "k:index", kinds=ANY)


def nonzero(x: NDArray) -> tuple[NDArray, ...]:
    """The positions of the true elements, one array an axis."""
    if x.ndim == 0:
        raise ShapeError("nonzero needs an array with at least one axis")
    return (NONZERO(x),) if x.ndim == 1 else UNRAVEL.many(NONZERO(x), x.shape)


def _unravel(flat: NDArray, shape: Shape) -> tuple[NDArray, ...]:
    if len(shape) == 1 or math.prod(shape) == 0:
        return (flat, *(flat.duplicate() for _ in shape[1:]))
    outer = flat // shape[-1]
    return (*_unravel(outer, shape[:-1]), flat - outer * shape[-1])


UNRAVEL = Op(
    "unravel",
    1,
    lambda flat, shape: Decision([Result(int64, flat.shape)] * len(shape), (shape,)),
    portable=_unravel,
)
"""Positions in the flattened array, as one position an axis."""
sample("nonzero", lambda x: x.nonzero(), "bmn:mask", kinds="b")

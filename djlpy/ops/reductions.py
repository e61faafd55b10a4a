"""Sums, products and extremes over axes, and their running forms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from djlpy.dtypes import DType, accumulator, bool_, int64, is_inexact, uint8
from djlpy.errors import ShapeError
from djlpy.ops.indexing import ALL, narrow
from djlpy.ops.op import Decision, Op, Result, conj, each
from djlpy.ops.rules import (
    ANY,
    ORDERED,
    Axes,
    of_kind,
    one_axis,
    reduced_shape,
    resized,
    sorted_axes,
    unchanged,
)
from djlpy.ops.samples import sample
from djlpy.ops.spec import Shape, Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def reduction(
    compute: Callable[[DType], DType], result: Callable[[DType], DType], *, empty: bool = True
) -> Callable[..., Decision]:
    """The rule of `op(x, axis, keepdims, *more)`. Kernels get the axes as a sorted tuple."""

    def rule(x: Spec, axis: Axes, keepdims: bool, *more: object) -> Decision:
        axes = sorted_axes(axis, x.ndim)
        if not empty and count(x.shape, axes) == 0:
            raise ShapeError("there is no element to choose along an empty axis")
        shape = reduced_shape(x.shape, axes, keepdims)
        params = (axes, bool(keepdims), *more)
        return Decision(Result(result(x.dtype), shape), params, [compute(x.dtype)])

    return rule


def count(shape: Shape, axes: Shape) -> int:
    """How many elements reduce to one."""
    return math.prod(shape[axis] for axis in axes)


def kept(reduced: NDArray, shape: Shape, axes: Shape) -> NDArray:
    """A reduction's result, shaped to broadcast against its operand."""
    if reduced.ndim == len(shape) or axes == tuple(range(len(axes))):
        return reduced
    return reduced.reshape(reduced_shape(shape, axes, True))


def _total(dtype: DType) -> DType:
    return dtype if is_inexact(dtype) else int64


_accumulating = reduction(accumulator, _total)

SUM = Op(
    "sum",
    1,
    _accumulating,
    each(lambda g, out, x, axes, _: kept(g, x.shape, axes).broadcast(x.shape)),
)
sample("sum", lambda x: x.sum(), "mn", kinds=ANY)
sample("sum of rows", lambda x: x.sum(axis=0), "mn", kinds=ANY)
sample("sum of columns", lambda x: x.sum(axis=-1), "mn")
sample("sum over two axes", lambda x: x.sum(axis=(0, 2), keepdims=True), "bmn")

COUNT_NONZERO = Op(
    "count_nonzero",
    1,
    reduction(lambda _: bool_, lambda _: int64),
    portable=lambda x, axes, keepdims: x.sum(axes, keepdims),
)
"""Its kernel gets bools, which a sum would first widen to eight bytes."""
sample(
    "count_nonzero",
    lambda x: x.count_nonzero(axis=1),
    "mn",
    reference=lambda x: np.count_nonzero(x, axis=1),
    kinds=ANY,
)


def times_the_others(g: NDArray, x: NDArray, axes: Shape) -> NDArray:
    """`g`, of size 1 on `axes`, times the product there of all other elements of `x`.

    It walks back through a product taken in halves, so that zeros need no division.
    """
    axis = next((axis for axis in axes if x.shape[axis] > 1), None)
    if axis is None or not x.size:
        return g.broadcast(x.shape)
    half = x.shape[axis] // 2
    a, b = narrow(x, axis, 0, half), narrow(x, axis, half, 2 * half)
    if x.shape[axis] % 2 == 0:
        rest = times_the_others(g, a * b, axes)
        return (rest * b).concat(rest * a, axis)
    pairs = (a * b).concat(narrow(x, axis, -1, None), axis)
    rest, last = times_the_others(g, pairs, axes).split([half], axis)
    return (rest * b).concat([rest * a, last], axis)


def _prod_gradient(g: NDArray, out: Spec, x: NDArray, axes: Shape, keepdims: bool) -> NDArray:
    return times_the_others(g.reshape(reduced_shape(x.shape, axes, True)), conj(x), axes)


PROD = Op("prod", 1, _accumulating, each(_prod_gradient), saves="operands")
sample("prod", lambda x: x.prod(axis=(0, 2)), "2mn:near_one", kinds=ANY)


def _extreme_gradient(g: NDArray, out: NDArray, x: NDArray, axes: Shape, keepdims: bool) -> NDArray:
    winners = (x == kept(out, x.shape, axes)).to_type(g.dtype)
    return winners.muli(kept(g, x.shape, axes) / winners.sum(axes, keepdims=True))


_extreme = reduction(lambda dtype: of_kind(dtype, ORDERED), unchanged, empty=False)
MAX = Op("max", 1, _extreme, each(_extreme_gradient), saves="both")
MIN = Op("min", 1, _extreme, each(_extreme_gradient), saves="both")
sample("max", lambda x: x.max(axis=1), "mn", kinds=ORDERED)
sample("max of all", lambda x: x.max(), "mn", kinds=ORDERED)
sample("min", lambda x: x.min(axis=(0, 1), keepdims=True), "bmn", kinds=ORDERED)

_logical = reduction(lambda _: bool_, lambda _: bool_)
ANY_TRUE = Op("any", 1, _logical)
ALL_TRUE = Op("all", 1, _logical)
sample("any", lambda x: x.any(axis=1), "m2", kinds=ANY)
sample("all", lambda x: x.all(axis=0, keepdims=True), "2n", kinds=ANY)


def _position_rule(x: Spec, axis: int, keepdims: bool) -> Decision:
    axis = one_axis(axis, x.ndim)
    choose = reduction(
        lambda dtype: uint8 if dtype == bool_ else of_kind(dtype, ORDERED),
        lambda _: int64,
        empty=False,
    )
    return choose(x, axis, keepdims)._replace(params=(axis, bool(keepdims)))


ARGMAX = Op("argmax", 1, _position_rule)
ARGMIN = Op("argmin", 1, _position_rule)
sample("argmax", lambda x: x.argmax(axis=1), "mn", kinds=ORDERED)
sample("argmax of all", lambda x: x.argmax(keepdims=True), "mn", kinds=ORDERED)
sample("argmin", lambda x: x.argmin(axis=0, keepdims=True), "mn", kinds=ORDERED)


def position(op: Op, x: NDArray, axis: int | None, keepdims: bool) -> NDArray:
    """`argmax` or `argmin`, flat without an axis."""
    if axis is not None:
        return op(x, axis, keepdims)
    return x._composite(_flat_position, (x,), op, keepdims)


def _flat_position(x: NDArray, op: Op, keepdims: bool) -> NDArray:
    flat = op(x if x.ndim == 1 else x.flatten(), 0, False)
    return flat.reshape((1,) * x.ndim) if keepdims else flat


def _running_rule(x: Spec, axis: int) -> Decision:
    result = Result(_total(x.dtype), x.shape)
    return Decision(result, (one_axis(axis, x.ndim),), [accumulator(x.dtype)])


def _carried_back(g: NDArray, x: NDArray, axis: int) -> NDArray:
    """`s[i] = g[i] + x[i + 1] * s[i + 1]` along an axis, solved for the even places first."""

    def at(*bounds: int | None) -> tuple[slice, ...]:
        return (*[ALL] * axis, slice(*bounds))

    if (size := x.shape[axis]) < 2:
        return g
    even, odd, between = at(0, None, 2), at(1, None, 2), at(1, -1, 2)
    sums, factors = g[even].duplicate(), x[even].duplicate()
    sums[at(size // 2)] += x[odd] * g[odd]
    factors[at(1, None)] *= x[between]
    sums, total = _carried_back(sums, factors, axis), g.duplicate()
    total[even] = sums
    total[between] += x[at(2, None, 2)] * sums[at(1, None)]
    return total


def _cumprod_gradient(g: NDArray, out: NDArray, x: NDArray, axis: int) -> NDArray:
    # With no division, so that zeros are no special case.
    ones = x.manager.ones(resized(x.shape, axis, min(x.shape[axis], 1)), x.dtype)
    return ones.concat(conj(narrow(out, axis, 0, -1)), axis).muli(_carried_back(g, conj(x), axis))


CUMSUM = Op(
    "cumsum", 1, _running_rule, each(lambda g, out, x, axis: g.flip(axis).cumsum(axis).flip(axis))
)
CUMPROD = Op("cumprod", 1, _running_rule, each(_cumprod_gradient), saves="both")
sample("cumsum", lambda x: x.cumsum(axis=0), "mn", kinds=ANY)
sample("cumsum of all", lambda x: x.cumsum(), "mn")
sample("cumprod", lambda x: x.cumprod(axis=1), "mn:near_one")

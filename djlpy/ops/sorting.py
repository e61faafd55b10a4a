"""Sorting and what follows from it. Sorts are stable, and NaN is the largest value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import accumulator, bool_, inexact, int64, uint8
from djlpy.errors import InvalidArgumentError, ShapeError
from djlpy.ops.along import TAKE_ALONG, take_along_gradient
from djlpy.ops.indexing import ALL, NONZERO, narrow, take_valid
from djlpy.ops.logic import comparable
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.reductions import count
from djlpy.ops.rules import (
    ANY,
    ORDERED,
    REAL,
    Axes,
    integer,
    of_kind,
    one_axis,
    real,
    reduced_shape,
    resized,
    sorted_axes,
)
from djlpy.ops.samples import sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _sort_rule(x: Spec, axis: int) -> Decision:
    sortable = uint8 if x.dtype == bool_ else of_kind(x.dtype, ORDERED)
    return Decision(Result(x.dtype, x.shape), (one_axis(axis, x.ndim),), [sortable])


ARGSORT = Op(
    "argsort", 1, lambda x, axis: _sort_rule(x, axis)._replace(results=Result(int64, x.shape))
)
SORT = Op(
    "sort",
    1,
    _sort_rule,
    each(lambda g, out, x, axis: take_along_gradient(g, out, x, ARGSORT(x, axis), axis)),
    saves="operands",
    portable=lambda x, axis: TAKE_ALONG(x, ARGSORT(x, axis), axis),
)


def argsort(x: NDArray, axis: int, descending: bool) -> NDArray:
    """The stable order, in either direction."""
    if not descending:
        return ARGSORT(x, axis)
    backwards = ARGSORT(x.flip(axis), axis).flip(axis)
    return (x.shape[axis] - 1) - backwards


def _descending(x: Any) -> Any:
    return np.argsort(-x.astype("float64"), axis=1, stable=True)


sample("sort", lambda x: x.sort(), "mn", reference=np.sort, kinds=ORDERED)
sample(
    "sort, descending",
    lambda x: x.sort(0, descending=True),
    "mn",
    reference=lambda x: np.sort(x, 0)[::-1],
    kinds=ORDERED,
)
sample(
    "argsort",
    lambda x: x.argsort(),
    "mn",
    reference=lambda x: np.argsort(x, stable=True),
    kinds=ORDERED,
)
sample(
    "argsort, descending",
    lambda x: x.argsort(descending=True),
    "mn",
    reference=_descending,
    kinds=ORDERED,
)


def _top_rule(x: Spec, k: int, axis: int, largest: bool) -> Decision:
    decision = _sort_rule(x, axis)
    k, (axis,) = integer(k, "k"), decision.params
    if not 0 <= k <= x.shape[axis]:
        raise InvalidArgumentError(f"k must be from 0 to {x.shape[axis]}, but is {k}")
    result = Result(int64, resized(x.shape, axis, k))
    return Decision(result, (k, axis, bool(largest)), decision.operands)


ARG_TOP_K = Op(
    "arg_top_k",
    1,
    _top_rule,
    portable=lambda x, k, axis, largest: narrow(argsort(x, axis, largest), axis, 0, k).duplicate(),
    spelling="top_k",
)
"""The first `k` positions of the stable order."""


def top_k(x: NDArray, k: int, axis: int, largest: bool) -> list[NDArray]:
    """The first `k` values of the stable order, and their positions."""
    positions = ARG_TOP_K(x, k, axis, largest)
    return [TAKE_ALONG(x, positions, one_axis(axis, x.ndim)), positions]


sample(
    "top_k",
    lambda x: x.top_k(2),
    "mn",
    reference=lambda x: (np.sort(x)[:, [-1, -2]], _descending(x)[:, :2]),
    kinds=REAL,
)


def _search_rule(ordered: Spec, values: Spec, side: str) -> Decision:
    if ordered.ndim != 1:
        raise ShapeError(f"the sorted array must have one axis, but its shape is {ordered.shape}")
    if side not in ("left", "right"):
        raise InvalidArgumentError(f"side must be 'left' or 'right', not {side!r}")
    dtype = of_kind(comparable(ordered.dtype, values.dtype), ORDERED)
    return Decision(Result(int64, values.shape), (side,), [uint8 if dtype == bool_ else dtype] * 2)


SEARCHSORTED = Op("searchsorted", 2, _search_rule)
sample("searchsorted", lambda x, v: x.searchsorted(v, side="right"), "n:sorted", "mk", kinds=REAL)


def unique(x: NDArray, index: bool, inverse: bool, counts: bool) -> list[NDArray]:
    """The sorted distinct values, then each of the extras that is asked for."""
    ordered, is_first, order = x._composite(_in_runs, (x,), bool(index or inverse))
    starts = NONZERO(is_first)
    found = [take_valid(ordered, starts)]
    if order is not None and index:
        found.append(take_valid(order, starts))
    if order is not None and inverse:
        found.append(order.zeros_like().put(order, is_first.cumsum() - 1).reshape(x.shape))
    if counts:
        found.append(starts.concat(x.manager.full(1, x.size)).diff())
    return found


def _in_runs(x: NDArray, with_order: bool) -> tuple[NDArray, NDArray, NDArray | None]:
    """The sorted elements, which of them differ from the one before, and perhaps their order."""
    flat = x.flatten()
    order = _lexical_order(flat) if with_order or x.dtype.kind == "c" else None
    ordered = flat.sort() if order is None else take_valid(flat, order)
    return ordered, x.manager.ones(min(x.size, 1), bool_).concat(ordered[1:] != ordered[:-1]), order


def _lexical_order(flat: NDArray) -> NDArray:
    if flat.dtype.kind != "c":
        return flat.argsort()
    by_imag = flat.imag().argsort()
    return by_imag[flat.real()[by_imag].argsort()]


sample("unique", lambda x: x.unique(), "mn", reference=np.unique, kinds=ANY)
sample(
    "unique with extras",
    lambda x: x.unique(return_index=True, return_inverse=True, return_counts=True),
    "mn",
    reference=lambda x: np.unique(x, True, True, True),
    kinds=ANY,
)


def percentile(x: NDArray, q: float | Sequence[float], axis: Axes, keepdims: bool) -> NDArray:
    """Interpolate linearly between the ranks on either side."""
    axes = sorted_axes(axis, x.ndim)
    shape, dtype = reduced_shape(x.shape, axes, keepdims), inexact(of_kind(x.dtype, ORDERED))
    asked = np.array(q.tolist() if hasattr(q, "tolist") else q, object)
    percents = [real(percent, "a percentile") for percent in asked.flat]
    if not percents or not all(0 <= percent <= 100 for percent in percents):
        raise InvalidArgumentError(f"percentiles must be from 0 to 100, but received {q}")
    length = count(x.shape, axes)
    if length == 0:
        return x.manager.full((*asked.shape, *shape), math.nan, dtype)
    rows = x.move_axis(axes, range(-len(axes), 0)).reshape(math.prod(shape), length)
    ordered = rows.sort().to_type(accumulator(dtype))
    first, *others = [_at_rank(ordered, p * (length - 1) / 100) for p in percents]
    largest = ordered[ALL, -1]
    joined = largest.is_nan().where(largest, first.stack(others) if others else first)
    return joined.reshape(*asked.shape, *shape).to_type(dtype)


def _at_rank(ordered: NDArray, rank: float) -> NDArray:
    below, weight = ordered[ALL, math.floor(rank)], rank % 1
    return below * (1 - weight) + ordered[ALL, math.ceil(rank)] * weight if weight else below


sample("median", lambda x: x.median(axis=1), "mn", reference=lambda x: np.median(x, 1), kinds=REAL)
sample(
    "percentile",
    lambda x: x.percentile([10, 62.5], axis=(0, 2), keepdims=True),
    "bmn",
    reference=lambda x: np.percentile(x, [10, 62.5], axis=(0, 2), keepdims=True),
    kinds=REAL,
)

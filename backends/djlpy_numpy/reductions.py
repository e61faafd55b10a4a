"""Sums and lengths on the CPU. BLAS adds several times faster than NumPy, on short axes most."""

import math
import operator
from functools import cache, partial
from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.dtypes import DType, float64, promote, real_of
from djlpy.ops.reductions import count
from djlpy.ops.rules import reduced_shape
from djlpy.ops.spec import Shape, Spec
from djlpy_numpy import sums
from djlpy_numpy.folding import Run, folded, in_memory_order, plainly, runs_of
from djlpy_numpy.sums import BLOCK

_LONGEST_ROW = 4 * BLOCK
"""Along a row, BLAS keeps at least eight partial sums."""
_SMALL = 1 << 14
"""Elements, up to which a copy costs less than looking at the layout."""
_THREADED = 1 << 17
"""Elements, from which BLAS may share a sum out among its threads."""
_FOLD = 128
_WIDE = 32
"""Rows shorter than this spend their time starting NumPy's inner loop."""


@cache
def _ones(dtype: DType) -> Any:
    return np.ones(_LONGEST_ROW, dtype)


def _sum_step(dtype: DType, run: Run) -> Kernel:
    outer, length, inner = run
    ones = _ones(dtype)[:length]
    # Long rows add up as fast on one core, which usually has them in its cache already.
    alone = math.prod(run) > _THREADED and (length if inner == 1 else inner) >= 8 * _WIDE
    if inner == 1 and length <= _LONGEST_ROW:
        if alone:
            return lambda x: np.vecdot(ones, x.reshape(outer, length))
        return lambda x: x.reshape(outer, length).dot(ones)
    if length <= BLOCK:
        add: Kernel = partial(np.add.reduce, axis=1) if alone else partial(np.matmul, ones)
        return lambda x: add(x.reshape(run))
    if outer == 1 and (inner < 8 * _WIDE or length > 16 * BLOCK):
        return folded(run, min(length // 16, _FOLD), partial(_sum_step, dtype), np.add)
    return lambda x: sums.sum_in_blocks(x.reshape(run), 1)


def _sum_steps(dtype: DType, shape: Shape, axes: Shape) -> list[Kernel]:
    return [_sum_step(dtype, run) for run in runs_of(shape, axes)]


def choose_sum(x: Spec, axes: Shape, keepdims: bool) -> Kernel:
    """The fastest accurate sum."""
    length = count(x.shape, axes)
    if x.dtype.kind not in "fc" or length < 2 or not x.size:
        return plainly(np.add, axes, keepdims)
    if x.size <= _SMALL and len(axes) == 1 and x.ndim <= 2 and length <= BLOCK:
        ones = _ones(x.dtype)[:length]
        if axes == (0,) and x.ndim == 2:
            return (ones[None] if keepdims else ones).dot  # type: ignore[no-any-return]
        return operator.methodcaller("dot", ones[:, None] if keepdims else ones)
    if x.size <= BLOCK // 4:
        return plainly(np.add, axes, keepdims)
    plain = sums.choose_sum(x, axes, keepdims)
    return in_memory_order(x, axes, keepdims, partial(_sum_steps, x.dtype), plain)


def _squares_step(dtype: DType, run: Run) -> Kernel:
    """A sum of squares that makes no array of them, unless the rows are short."""
    outer, length, inner = run
    if (length if inner == 1 else inner) < _WIDE:
        add = _sum_step(dtype, run)
        return lambda x: add(np.square(x))
    if inner == outer == 1 and dtype == float64:
        return lambda x: x.reshape(-1).dot(x.reshape(-1))
    if inner == outer == 1 and length > _LONGEST_ROW:
        cut = length - length % _LONGEST_ROW

        def in_rows(x: Any) -> Any:
            rows, rest = x.reshape(-1)[:cut].reshape(-1, _LONGEST_ROW), x.reshape(-1)[cut:]
            return np.vecdot(rows, rows).sum() + rest.dot(rest)

        return in_rows
    width = _LONGEST_ROW if inner == 1 else BLOCK

    def piece(x: Any) -> Any:
        return np.vecdot(x, x) if inner == 1 else np.einsum("ijk,ijk->ik", x, x)

    shape = (outer, length) if inner == 1 else run
    if length <= width:
        return lambda x: piece(x.reshape(shape))
    return lambda x: sum(
        piece(x.reshape(shape)[:, at : at + width]) for at in range(0, length, width)
    )


def _squares_steps(dtype: DType, shape: Shape, axes: Shape) -> list[Kernel]:
    real = real_of(dtype)
    if dtype.kind != "c":
        first, *rest = runs_of(shape, axes)
        return [_squares_step(real, first), *(_sum_step(real, run) for run in rest)]
    as_real: list[Kernel] = [lambda x: x.reshape(-1).view(real)]
    last = runs_of(shape, axes)[0]
    if last.inner == 1:
        return as_real + _squares_steps(real, (*shape, 2), (*axes, len(shape)))
    # The two parts are added last, when there are few of them.
    return [*as_real, *_squares_steps(real, (*shape, 2), axes), _add_pairs]


def _add_pairs(x: Any) -> Any:
    flat = x.reshape(-1)
    return flat[::2] + flat[1::2]


def choose_squares(x: Spec, axes: Shape, keepdims: bool) -> Kernel:
    """The fastest accurate sum of squared sizes."""
    add = choose_sum(Spec(x.backend, real_of(x.dtype), x.shape), axes, keepdims)

    def plain(x: Any) -> Any:
        return add(np.square(x.real) + np.square(x.imag) if x.dtype.kind == "c" else np.square(x))

    if x.size <= BLOCK:
        return plain
    return in_memory_order(x, axes, keepdims, partial(_squares_steps, x.dtype), plain)


def _norm(x: Spec, axes: Shape, keepdims: bool) -> Kernel:
    squares = choose_squares(x, axes, keepdims)
    return lambda x: np.sqrt(squares(x))


def _var(x: Spec, axes: Shape, keepdims: bool, ddof: float) -> Kernel:
    add, squares = choose_sum(x, axes, True), choose_squares(x, axes, keepdims)
    length = count(x.shape, axes)
    size, freedom = (np.array(n, real_of(x.dtype)) for n in (length, max(length - ddof, 0)))
    return lambda x: squares(x - add(x) / size) / freedom


def _count_nonzero(x: Spec, axes: Shape, keepdims: bool) -> Kernel:
    """Count bools in the narrowest integers that can hold the answer."""
    if x.size <= BLOCK:
        return plainly(np.add, axes, keepdims)
    shape, narrow = reduced_shape(x.shape, axes, keepdims), np.min_scalar_type(count(x.shape, axes))
    if len(axes) == x.ndim:
        return lambda x: np.full(shape, np.count_nonzero(x), np.int64)
    return lambda x: x.sum(axes, narrow, None, keepdims).astype(np.int64)


def _cumsum(x: Spec, axis: int) -> Kernel:
    if x.dtype.kind not in "fc" or count(x.shape, tuple(range(axis + 1, x.ndim))) < 8 * _WIDE:
        return sums.choose_cumsum(x, axis)
    plain, wide = sums.choose_cumsum(x, axis), promote(x.dtype, float64)

    def by_rows(x: Any) -> Any:
        # NumPy would walk down each column in turn, and miss the cache at every step.
        if not x.flags.c_contiguous:
            return plain(x)
        out = np.empty_like(x)
        rows, sums_so_far = x.swapaxes(0, axis), out.swapaxes(0, axis)
        total = np.zeros(rows.shape[1:], wide)
        for row, place in zip(rows, sums_so_far, strict=True):
            place[...] = np.add(total, row, total)
        return out

    return by_rows


KERNELS: Kernels = {
    "count_nonzero": Specialized(_count_nonzero),
    "cumsum": Specialized(_cumsum),
    "norm": Specialized(_norm),
    "prod": Specialized(lambda x, axes, keepdims: plainly(np.multiply, axes, keepdims)),
    "sum": Specialized(choose_sum),
    "var": Specialized(_var),
}

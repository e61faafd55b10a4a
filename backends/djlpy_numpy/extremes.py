"""Maxima and minima on the CPU. NumPy spends 40 ns on each row, and far less to find a position."""

import operator
from functools import partial
from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.spec import Shape, Spec
from djlpy_numpy.folding import Run, folded, in_memory_order, plainly, runs_of

_SHORT = 32
"""Rows up to this long are reduced faster as the columns of a transposed copy."""
_FEW = 16
"""So few rows are not worth any trick."""
_FOLD = 64


def _step(ufunc: np.ufunc, position: Kernel, run: Run) -> Kernel:
    outer, length, inner = run
    reduce = ufunc.reduce
    if outer == 1 and 1 < inner <= 4 * _SHORT and length > 4 * _FOLD:
        return folded(run, _FOLD, partial(_step, ufunc, position), ufunc)
    if inner > 1 or outer < _FEW:
        return lambda x: reduce(x.reshape(run), 1)
    if length <= _SHORT:
        return lambda x: reduce(x.reshape(outer, length).T.copy(), 0)
    return lambda x: x.take(position(x.reshape(outer, length), 1) + np.arange(0, x.size, length))


def _extreme(ufunc: np.ufunc, position: Kernel) -> Specialized:
    def steps(shape: Shape, axes: Shape) -> list[Kernel]:
        return [_step(ufunc, position, run) for run in runs_of(shape, axes)]

    def choose(x: Spec, axes: Shape, keepdims: bool) -> Kernel:
        plain = plainly(ufunc, axes, keepdims)
        if len(axes) == x.ndim > 0 and 0 < x.size <= 4096 and not keepdims:
            return lambda x: x.flat[position(x)]
        if x.size <= 8 * _FEW or len(axes) == x.ndim:
            return plain
        return in_memory_order(x, axes, keepdims, steps, plain)

    return Specialized(choose)


def _position(name: str) -> Specialized:
    return Specialized(lambda x, axis, keep: operator.methodcaller(name, axis, keepdims=keep))


def _all_finite(x: Any) -> Any:
    # A search for a zero byte starts sooner than any reduction.
    return np.False_ if 0 in np.isfinite(x).ravel("K").tobytes() else np.True_


KERNELS: Kernels = {
    "all_finite": _all_finite,
    "all": _extreme(np.logical_and, np.ndarray.argmin),
    "any": _extreme(np.logical_or, np.ndarray.argmax),
    "argmax": _position("argmax"),
    "argmin": _position("argmin"),
    "max": _extreme(np.maximum, np.ndarray.argmax),
    "min": _extreme(np.minimum, np.ndarray.argmin),
}

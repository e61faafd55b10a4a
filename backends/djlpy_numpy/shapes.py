"""Views, casts and copies without the Python that NumPy's functions wrap around them."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from djlpy.backend import Kernel, Kernels, Specialized, takes_out
from djlpy.dtypes import DType
from djlpy.ops.arrangement import block_at
from djlpy.ops.indexing import ALL
from djlpy.ops.spec import Shape, Spec

_SMALL = 1 << 12
"""Elements up to which a call costs more than its loop, and a mask is kept with its plan."""


def _transpose(x: Spec, order: Shape) -> Kernel:
    if order == tuple(reversed(range(x.ndim))):
        return operator.attrgetter("T")
    return operator.methodcaller("transpose", order)


def _broadcast_to(x: Spec, shape: Shape) -> Kernel:
    dtype, strides, step = x.dtype, [0] * len(shape), x.dtype.itemsize
    for axis in range(-1, -x.ndim - 1, -1):
        strides[axis] = step * (x.shape[axis] > 1)
        step *= x.shape[axis]

    def broadcast_to(x: Any) -> Any:
        if x.flags.c_contiguous and step:
            return np.ndarray(shape, dtype, x, 0, strides)
        return np.broadcast_to(x, shape)

    return broadcast_to


def _flip(x: Spec, axes: Shape) -> Kernel:
    key = tuple(slice(None, None, -1) if axis in axes else ALL for axis in range(x.ndim))
    return operator.itemgetter(key)


def _astype(x: Spec, dtype: DType) -> Kernel:
    return operator.methodcaller("astype", dtype)


def _full(value: Any, shape: Shape) -> Any:
    out = np.empty(shape, value.dtype)
    out[...] = value
    return out


def progression(arange: Kernel, cast: Callable[[Any, DType], Any]) -> Specialized:
    """A progression of integers in one pass of a library's `arange`."""

    def choose(start: Spec, step: Spec, count: int, dtype: DType) -> Kernel | None:
        def count_up(start: Any, step: Any) -> Any:
            first, stride = start.item(), step.item()
            # The libraries find the length in floating point.
            if stride and abs(first) + abs(stride) * count < 1 << 52:
                return cast(arange(first, first + stride * count, stride), dtype)
            return cast(arange(count) * step + start, dtype)

        return count_up if start.dtype.kind == "i" else None

    return Specialized(choose)


def _concat(*args: Any) -> Kernel:
    axis, concatenate = args[-1], np.concatenate
    return takes_out(lambda *parts, out=None: concatenate(parts, axis, out))


def _tile(x: Spec, counts: Shape) -> Kernel | None:
    # NumPy's own copies whole rows, but starts slowly.
    return (lambda x: np.tile(x, counts)) if x.size > _SMALL else None


def padding(empty: Callable[[Any, Shape], Any]) -> Specialized:
    """`pad` that writes each element of a large result once, given `empty(like, shape)`."""

    def choose(x: Spec, value: Spec, shape: Shape, corner: Shape) -> Kernel:
        inside = block_at(corner, x.shape)
        margins = [
            (*inside[:axis], side)
            for axis, kept in enumerate(inside)
            for side in (slice(kept.start), slice(kept.stop, None))
            if range(shape[axis])[side]
        ]
        # Many short stretches take longer than one pass over everything.
        filled = margins if x.size > 8 * _SMALL and x.shape[-1] >= 256 else [...]

        def pad(x: Any, value: Any) -> Any:
            out = empty(x, shape)
            for key in filled:
                out[key] = value
            out[inside] = x
            return out

        return pad

    return Specialized(choose)


def _frames(x: Spec, size: int, hop: int) -> Kernel | None:
    # NumPy's view starts slowly.
    return (lambda x: sliding_window_view(x, size, -1)[..., ::hop, :]) if x.size > _SMALL else None


def _triangle(x: Spec, k: int, lower: bool) -> Kernel | None:
    rows, columns = x.shape[-2:]
    if rows * columns > _SMALL:
        return None
    below = np.tri(rows, columns, k if lower else k - 1, bool)
    kept, zero = below if lower else ~below, np.zeros((), x.dtype)
    return lambda x: np.where(kept, x, zero)


KERNELS: Kernels = {
    "astype": Specialized(_astype),
    "broadcast_to": Specialized(_broadcast_to),
    "concat": Specialized(_concat),
    "diagonal": Specialized(lambda x, offset: operator.methodcaller("diagonal", offset, -2, -1)),
    "flip": Specialized(_flip),
    "frames": Specialized(_frames),
    "full": _full,
    "imag": operator.attrgetter("imag"),
    "pad": padding(lambda like, shape: np.empty(shape, like.dtype)),
    "progression": progression(np.arange, lambda x, dtype: x.astype(dtype, copy=False)),
    "real": operator.attrgetter("real"),
    "repeat": Specialized(lambda x, count, axis: operator.methodcaller("repeat", count, axis)),
    "tile": Specialized(_tile),
    "transpose": Specialized(_transpose),
    "triangle": Specialized(_triangle),
}

"""The layout that layers work in: unit-length samples as (frequency, sample, channel).

A vector has one frequency. A real signal needs only half of its spectrum; a frequency that also
stands for its mirror image is scaled by √2, so that lengths are plain Euclidean lengths.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray as Numbers

from djlpy.dtypes import DType, real_of
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.ndarray.sharing import CONSTANT
from djlpy.ops.indexing import ALL, ARRAY, GATHER
from djlpy.ops.spec import Shape

_MOST_KEPT = 8192


def multiplicities(signal: Shape) -> Numbers[np.float64]:
    """How many frequencies of the whole spectrum each kept one stands for."""
    if not signal:
        return np.ones(1)
    last = np.arange(signal[-1] // 2 + 1)
    return np.tile(1.0 + ((last > 0) & (2 * last < signal[-1])), math.prod(signal[:-1]))


def length(z: NDArray) -> NDArray:
    """Each sample's length, over all frequencies and channels."""
    return z.norm(axis=(0, 2))


def unit(z: NDArray) -> NDArray:
    """Scale each sample to length one. A sample of zeros stays so."""
    return z * (1 / length(z).maximum(1e-8)).expand_dims(1)


def rescaled(x: NDArray) -> NDArray:
    """Divide each sample by its largest value, so that squares neither overflow nor vanish."""
    peak = x.stop_gradient().abs().max(tuple(range(1, x.ndim)), keepdims=True)
    return x / (peak > 0).where(peak, 1)


def to_spectrum(x: NDArray) -> NDArray:
    """Lay out samples shaped (m, channels, *signal), each scaled to length one."""
    return unit(laid_out(rescaled(x)))


def laid_out(x: NDArray) -> NDArray:
    """Lay out samples shaped (m, channels, *signal), keeping their lengths."""
    signal = x.shape[2:]
    if not signal:
        return x.expand_dims(0)
    axes = tuple(range(2, x.ndim))
    z = x.rfftn(axes=axes, norm="ortho").move_axis(axes, tuple(range(len(signal))))
    z = z.flatten().reshape(-1, *x.shape[:2])  # flattening puts the channels side by side in memory
    return z * _mirror_scale(x, signal)


def from_spectrum(z: NDArray, signal: Shape) -> NDArray:
    """Undo `laid_out`."""
    if not signal:
        return z.squeeze(0)
    half = (z * (1 / _mirror_scale(z.real(), signal))).move_axis(0, 2)
    half = half.reshape(*z.shape[1:], *signal[:-1], -1)
    return half.irfftn(s=signal, axes=tuple(range(2, half.ndim)), norm="ortho")


def _mirror_scale(like: NDArray, signal: Shape) -> NDArray:
    return constant(np.sqrt(multiplicities(signal))[:, None, None], like)


def constant(values: object, like: NDArray) -> NDArray:
    """Real numbers as an array beside `like`, in its precision."""
    return like.manager.create(np.asarray(values, np.finfo(like.dtype).dtype))


def coefficients(values: Numbers[Any], like: NDArray) -> NDArray:
    """A right operand for `like` that every layer uses, so a small one is sent to a GPU once."""
    if values.size > _MOST_KEPT:
        return constant(values, like)
    host = np.asarray(values, real_of(like.dtype))
    return _kept(like.manager._unowned, host.tobytes(), host.shape, like.dtype)


def plus_identity(a: NDArray) -> NDArray:
    """Add the identity to square matrices, in place."""
    size = a.shape[-1]
    is_kept = size * size <= _MOST_KEPT
    return a.addi(coefficients(np.eye(size), a) if is_kept else a.manager.eye(size, dtype=a.dtype))


@lru_cache(maxsize=64)
def _kept(unowned: NDManager, reals: bytes, shape: Shape, dtype: DType) -> NDArray:
    array = unowned.create(np.frombuffer(reals, real_of(dtype)).reshape(shape), dtype)
    array._flags = CONSTANT
    return array


def product(a: NDArray, b: NDArray) -> NDArray:
    """`a @ b` at each frequency. Backends have their fastest products for a plain matrix."""
    return a @ (b[0] if b.shape[0] == 1 else b)


def stacked(arrays: Sequence[NDArray], axis: int = 0) -> NDArray:
    """Join arrays along a new axis."""
    return arrays[0].stack(arrays[1:], axis)


def concatenated(arrays: Sequence[NDArray], axis: int = 0) -> NDArray:
    """Join arrays along an axis that they have."""
    return arrays[0].concat(arrays[1:], axis) if len(arrays) > 1 else arrays[0]


def taken(x: NDArray, places: NDArray, axis: int) -> NDArray:
    """`x.take` of places that are known to be in range. A check would wait for a GPU."""
    shape = (*x.shape[:axis], *places.shape, *x.shape[axis + 1 :])
    return GATHER.on((x, places), (shape,), ((*[ALL] * axis, ARRAY),))

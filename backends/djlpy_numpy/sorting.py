"""Stable orders from NumPy's vectorised sorts, which are many times faster but not stable."""

from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.indexing import ALL
from djlpy.ops.spec import Spec

_LOW_HALF = (1 << 32) - 1
_FEW = 16
"""Up to so many of the largest are picked one at a time."""


def _float32_keys(x: Any) -> Any:
    """Integers in the order of the floats: both zeros are equal, and so are all NaNs."""
    bits = x.view(np.int32)
    negative = bits >> 31
    keys = ((bits & 0x7FFFFFFF) ^ negative) - negative
    keys[np.isnan(x)] = 0x7FFFFFFF
    return keys


def _untied(keys: Any, places: Any) -> Any:
    """Sort `places` by 32-bit keys and then by their own value, packed into one integer."""
    packed = keys.astype(np.int64, order="C")
    packed <<= 32
    packed |= places
    packed.sort()
    packed &= _LOW_HALF
    return packed


def _stable_order(x: Any) -> Any:
    """Along the last axis."""
    if x.itemsize == 4:
        return _untied(_float32_keys(x) if x.dtype.kind == "f" else x, np.arange(x.shape[-1]))
    order, ordered = x.argsort(), np.sort(x)
    earlier, later = ordered[..., :-1], ordered[..., 1:]
    rises = (earlier != later) & (earlier == earlier)
    if rises.all():
        return order
    ranks = np.zeros(x.shape, np.int32)
    rises.cumsum(-1, out=ranks[..., 1:])
    return _untied(ranks, order)


def choose_argsort(x: Spec, axis: int) -> Kernel:
    """The stable order. NumPy's own is as fast for short rows and narrow integers."""
    if x.dtype.itemsize < 4 or x.size < 2048 or not 32 <= x.shape[axis] < 1 << 31:
        return lambda x: x.argsort(axis, stable=True)
    return lambda x: _stable_order(x.swapaxes(axis, -1)).swapaxes(axis, -1)


def _picked_in_turn(rows: Any, k: int, largest: bool) -> Any:
    """The places of the first k, or None if a NaN or an infinity could have upset them."""
    left = np.array(rows, order="C")
    flat, starts = left.reshape(-1), np.arange(0, left.size, left.shape[-1])
    places = np.empty((k, len(starts)), np.int64)
    values = np.empty(places.shape, left.dtype)
    for turn in range(k):
        places[turn] = (left.argmax(-1) if largest else left.argmin(-1)).reshape(-1)
        found = places[turn] + starts
        values[turn] = flat[found]
        flat[found] = -np.inf if largest else np.inf
    return places.T.reshape(*rows.shape[:-1], k) if np.isfinite(values).all() else None


def _picked_across(rows: Any, k: int, largest: bool) -> Any:
    """The same for many short rows, as the columns of a transposed copy."""
    length = rows.shape[-1]
    left = rows.reshape(-1, length).T.copy()
    count = left.shape[1]
    countdown, columns = np.arange(length, 0, -1, dtype=np.uint8)[:, None], np.arange(count)
    places = np.empty((k, count), np.int64)
    for turn in range(k):
        best = left.max(0) if largest else left.min(0)
        if not np.isfinite(best).all():
            return None
        places[turn] = length - ((left == best) * countdown).max(0)
        left.reshape(-1)[places[turn] * count + columns] = -np.inf if largest else np.inf
    return places.T.reshape(*rows.shape[:-1], k)


def _top_k(x: Spec, k: int, axis: int, largest: bool) -> Kernel | None:
    length = x.shape[axis]
    across = length <= 64 and x.size >= 256 * length
    pick, most = (_picked_across, length // 2) if across else (_picked_in_turn, length // 16)
    in_turn = x.dtype.kind == "f" and 0 < k <= min(_FEW, most) and x.size > 0
    last, before = np.array(length - 1), (ALL,) * axis
    backwards, first = (*before, slice(None, None, -1)), (*before, slice(k))
    last_first = (*before, slice(None, -k - 1, -1))

    def by_sorting(x: Any) -> Any:
        if largest:
            return last - x[backwards].argsort(axis, stable=True)[last_first]
        return x.argsort(axis, stable=True)[first].copy()

    def picking(x: Any) -> Any:
        places = pick(x.swapaxes(axis, -1), k, largest)
        return by_sorting(x) if places is None else places.swapaxes(axis, -1)

    return picking if in_turn else by_sorting if length < 32 else None


KERNELS: Kernels = {
    "arg_top_k": Specialized(_top_k),
    "argsort": Specialized(choose_argsort),
    "searchsorted": np.ndarray.searchsorted,
}

"""Small operators of one form are built and applied together, as their time is in the calls."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.redunet.spectrum import concatenated, taken

Family: TypeAlias = list[int]

_CPU_BYTES, _GPU_BYTES = 1 << 20, 1 << 30
_FEW_ROWS = 8
"""Padding a factor to this many rows costs less than another call."""
_LEAST_ROOM = 4
"""Operators so large that fewer would fit cost more to join than to call."""


def family_bytes(manager: NDManager) -> int:
    """The most that a family should work on. On a CPU, it must stay in the cache."""
    return _GPU_BYTES if manager.device.is_gpu else _CPU_BYTES


@lru_cache(maxsize=64)
def families(ranks: tuple[int, ...], channels: int, most_rows: int, samples: int) -> list[Family]:
    """Group operators by their arrays' rows. Each takes up those, and a row for each sample."""
    found: list[Family] = []
    for i in sorted(range(len(ranks)), key=lambda i: -ranks[i]):
        last = found[-1] if found else [i]
        longest = ranks[last[0]]
        is_alike = (longest == channels) == (ranks[i] == channels)
        is_near = longest <= max(2 * ranks[i], _FEW_ROWS)
        fits = max(len(last) + 1, _LEAST_ROOM) * (longest + samples) <= most_rows
        if found and is_alike and is_near and fits:
            last.append(i)
        else:
            found.append([i])
    return found


def padded(arrays: Sequence[NDArray]) -> NDArray:
    """Arrays shaped (frequency, row, d), filled up with zero rows to (frequency, array, row, d)."""
    (frequencies, longest, channels), manager = arrays[0].shape, arrays[0].manager
    if arrays[-1].shape[1] == longest:
        return concatenated(arrays, 1).reshape(frequencies, len(arrays), longest, channels)
    ranks = np.array([[array.shape[1]] for array in arrays])
    rows = np.arange(longest)
    places = np.where(rows < ranks, ranks.cumsum(0) - ranks + rows, ranks.sum())
    zeros = manager.zeros((frequencies, 1, channels), arrays[0].dtype)
    return taken(concatenated([*arrays, zeros], 1), manager.create(places), 1)

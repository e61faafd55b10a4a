"""The inverse Cholesky factor by recursive halving, which spends its time in matrix products.

SciPy's LAPACK is no faster on large matrices, takes no batches, and brings a second thread pool
that slows NumPy's down.
"""

from typing import Any

import numpy as np

from djlpy.backend import Kernels

# Matrices this small go to LAPACK, unless there are so many that halving them all is cheaper.
_LEAF, _MOST_LEAVES = 26, 100


def _inverse_cholesky(a: Any) -> tuple[Any, Any]:
    factor = np.zeros(a.shape, a.dtype)
    if a.size:
        _fill(factor, a)
    return factor, -2 * np.log(factor.diagonal(0, -2, -1).real).sum(-1)


def _fill(factor: Any, a: Any) -> None:
    size = a.shape[-1]
    if size == 1:
        factor[...] = 1 / np.sqrt(a.real)
    elif size <= _LEAF and a.size <= _MOST_LEAVES * size * size:
        factor[...] = np.tril(np.linalg.inv(np.linalg.cholesky(a)))
    else:
        half = size // 2
        first, second = factor[..., :half, :half], factor[..., half:, half:]
        _fill(first, a[..., :half, :half])
        below = a[..., half:, :half] @ first.conj().mT
        complement = below @ below.conj().mT
        _fill(second, np.subtract(a[..., half:, half:], complement, out=complement))
        np.matmul(second, np.negative(below, out=below) @ first, out=factor[..., half:, :half])


KERNELS: Kernels = {"inverse_cholesky": _inverse_cholesky}

"""Matrix kernels that are tuned for NumPy on the CPU."""

import math
import os
from functools import cache
from typing import Any

import numpy as np

# The functions of np.linalg check and cast for 2 µs, then run these in double precision. Called
# directly they keep float32, and answer a failure with NaN, which the core refuses.
from numpy.linalg import _umath_linalg as lapack

from djlpy.backend import Kernel, Kernels, Specialized, takes_out
from djlpy.ops.spec import Spec

_SMALL = 1 << 16
"""Multiplications, up to which `dot` wins by starting sooner. It clears its result first."""
UNPACKED = 1_000_000
"""Multiplications, up to which OpenBLAS's AVX-512 kernels skip their copy of the operands."""
_THIN = 16
_LONG = 256
"""From this length of its rows, an outer product is fastest as an elementwise one."""


@cache
def has_unpacked_kernel() -> bool:
    """Whether products of up to `UNPACKED` multiplications are the fastest there are."""
    config: Any = np.show_config("dicts")
    return (
        "openblas" in config["Build Dependencies"]["blas"]["name"]
        and np._core._multiarray_umath.__cpu_features__.get("AVX512_SKX", False)  # type: ignore[attr-defined]
        and "OPENBLAS_CORETYPE" not in os.environ
    )


def _thin_product(a: Spec, b: Spec) -> Kernel | None:
    """A batch through a layer with few outputs, or its gradient, in blocks that are not copied."""
    (rows, inner), columns = a.shape, b.shape[1]
    work = rows * inner * columns
    if not (UNPACKED < work <= 8 * UNPACKED and min(rows, columns) <= _THIN < inner):
        return None
    batch = inner if rows <= _THIN else rows
    # For a transposed right operand, a block's result is limited too.
    least = max(work / UNPACKED, 0 if rows <= _THIN else rows * columns / 1200)
    blocks = next((n for n in range(math.ceil(least), 33) if batch % n == 0), None)
    if blocks is None or not has_unpacked_kernel():
        return None

    def gradient(a: Any, b: Any) -> Any:
        if not b.flags.c_contiguous:
            return a @ b
        parts = a.reshape(rows, blocks, -1).transpose(1, 0, 2) @ b.reshape(blocks, -1, columns)
        return np.add.reduce(parts)

    def forward(a: Any, b: Any) -> Any:
        if not (a.flags.c_contiguous and b.flags.f_contiguous):
            return a @ b
        return (a.reshape(blocks, -1, inner) @ b).reshape(rows, columns)

    return gradient if rows <= _THIN else forward


def _outer(columns: Any, rows: Any) -> Any:
    return np.multiply(columns, np.ascontiguousarray(rows))


@takes_out
def _with_vector(a: Any, b: Any, out: Any = None) -> Any:
    # `dot` copies a matrix with gaps for BLAS, which is faster than the loop of `matmul`.
    gaps = min(map(abs, (a if a.ndim == 2 else b).strides)) > a.itemsize
    return a.dot(b, out) if gaps else np.matmul(a, b, out)


def _matmul(a: Spec, b: Spec) -> Kernel:
    if a.dtype == np.float16:
        # NumPy has no BLAS for float16.
        return lambda a, b: np.matmul(a, b, dtype=np.float32).astype(np.float16)
    if min(a.ndim, b.ndim) >= 2 and a.shape[-1] == 1 and (a.ndim + b.ndim > 4 or b.size >= _LONG):
        return _outer
    if a.ndim > 2 and b.ndim == 2:
        rows, shape = (math.prod(a.shape[:-1]), a.shape[-1]), (*a.shape[:-1], b.shape[-1])
        return lambda a, b: np.matmul(a.reshape(rows), b).reshape(shape)
    if max(a.ndim, b.ndim) > 2 or a.dtype.kind not in "fc" or min(a.size, b.size) < 2:
        return np.matmul
    if a.ndim == b.ndim == 2 and a.dtype == np.float32 and (thin := _thin_product(a, b)):
        return thin
    if a.ndim + b.ndim == 3 and max(a.size, b.size) > _SMALL:
        return _with_vector
    # Unlike `matmul`, `dot` gives an outer product to BLAS.
    outer = a.shape[-1] == 1
    return np.ndarray.dot if outer or a.size * b.size // b.shape[0] <= _SMALL else np.matmul


def _solve_triangular(a: Spec, b: Spec, lower: bool) -> Kernel | None:
    # Small systems are faster in NumPy's batched general solver, and spare the import.
    if a.shape[-1] <= 32 or not b.size:
        return None
    from scipy.linalg import get_blas_funcs

    trsm = get_blas_funcs("trsm", dtype=a.dtype)

    def solve(a: Any, b: Any) -> Any:
        out = np.array(b, order="C")
        for index in np.ndindex(a.shape[:-2]):
            # BLAS sees C order as the transpose, so it solves xᵀ aᵀ = bᵀ, in place.
            trsm(1, a[index].T, out[index].T, side=1, lower=not lower, overwrite_b=True)
        return out

    return solve


KERNELS: Kernels = {
    "cholesky": lapack.cholesky_lo,
    "det": lapack.det,
    "inverse": lapack.inv,
    "matmul": Specialized(_matmul),
    "slogdet": lapack.slogdet,
    "solve": lapack.solve,
    "solve_triangular": Specialized(_solve_triangular),
}

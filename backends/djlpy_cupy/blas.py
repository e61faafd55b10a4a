"""Matrix products through a cuBLAS handle of our own, since CuPy's refuses to be captured."""

import ctypes
import math
from ctypes import c_int, c_longlong, c_size_t, c_void_p
from functools import cache
from typing import Any, NamedTuple

import cupy
import numpy as np

from djlpy.dtypes import accumulator

_WORKSPACE = 32 << 20
"""Without a workspace cuBLAS allocates during a capture. This size suits every architecture."""
_LETTERS = {"float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}


@cache
def _library() -> Any:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)


def _call(name: str, *args: Any) -> None:
    if status := getattr(_library(), name)(*args):
        raise RuntimeError(f"{name} failed with cuBLAS status {status}")


@cache
def _handle(device: int) -> c_void_p:
    """One is enough, as captures take turns."""
    handle = c_void_p()
    _call("cublasCreate_v2", ctypes.byref(handle))
    return handle


class _Stack(NamedTuple):
    """Matrices as cuBLAS reads them. Being column-major, it sees a C-ordered one transposed."""

    array: Any
    transposed: bool

    @classmethod
    def of(cls, x: Any, batch: tuple[int, ...]) -> "_Stack":
        if math.prod(x.shape[:-2]) not in (1, math.prod(batch)):
            x = cupy.broadcast_to(x, (*batch, *x.shape[-2:]))
        if not x.flags.c_contiguous and x.swapaxes(-2, -1).flags.c_contiguous:
            return cls(x.swapaxes(-2, -1), True)
        return cls(cupy.ascontiguousarray(x), False)

    def arguments(self) -> tuple[Any, ...]:
        """The address, the leading dimension and the stride, which is 0 for a lone matrix."""
        rows, columns = self.array.shape[-2:]
        stride = rows * columns if self.array.size > rows * columns else 0
        return c_void_p(self.array.data.ptr), c_int(columns), c_longlong(stride)


class Blas:
    """The handle of the current device, set to one stream and a new workspace."""

    def __init__(self, gpu: Any, stream: Any) -> None:
        self._handle = _handle(gpu.id)
        _call("cublasSetStream_v2", self._handle, c_void_p(stream.ptr))
        # Setting the stream resets the workspace, so this comes second.
        self._workspace = cupy.empty(_WORKSPACE, "uint8")
        address = c_void_p(self._workspace.data.ptr)
        _call("cublasSetWorkspace_v2", self._handle, address, c_size_t(_WORKSPACE))

    def matmul(self, a: Any, b: Any) -> Any:
        """`a @ b` for non-empty real or complex floats of one dtype."""
        left, right = (x.astype(accumulator(x.dtype), copy=False) for x in (a, b))
        out = self._product(
            left[None] if a.ndim == 1 else left, right[:, None] if b.ndim == 1 else right
        )
        shape = (*out.shape[:-2], *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
        return out.reshape(shape).astype(a.dtype, copy=False)

    def _product(self, a: Any, b: Any) -> Any:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        (rows, inner), columns = a.shape[-2:], b.shape[-1]
        out = cupy.empty((*batch, rows, columns), a.dtype)
        # cuBLAS computes the transpose, bᵀ aᵀ.
        first, second = _Stack.of(b, batch), _Stack.of(a, batch)
        one, zero = np.ones(1, a.dtype), np.zeros(1, a.dtype)
        _call(
            f"cublas{_LETTERS[a.dtype.name]}gemmStridedBatched",
            self._handle,
            *map(c_int, (first.transposed, second.transposed, columns, rows, inner)),
            c_void_p(one.ctypes.data),
            *first.arguments(),
            *second.arguments(),
            c_void_p(zero.ctypes.data),
            *(c_void_p(out.data.ptr), c_int(columns), c_longlong(rows * columns)),
            c_int(math.prod(batch)),
        )
        return out

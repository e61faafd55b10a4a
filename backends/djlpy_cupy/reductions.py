"""CuPy's reductions and sorts, where its own would misplace a NaN or take several passes."""

from typing import Any

import cupy

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.dtypes import real_of
from djlpy.ops.spec import Shape, Spec


def _position(name: str) -> Specialized:
    def plain(x: Any, axis: int, keepdims: bool) -> Any:
        return getattr(x, name)(axis=axis, keepdims=keepdims)

    def choose(x: Spec, axis: int, keepdims: bool) -> Kernel:
        def of_floats(x: Any) -> Any:
            # Of several NaNs, CuPy picks any.
            nans = cupy.isnan(x)
            first = nans.argmax(axis=axis, keepdims=keepdims)
            return cupy.where(nans.any(axis, keepdims=keepdims), first, plain(x, axis, keepdims))

        return of_floats if x.dtype.kind == "f" else lambda x: plain(x, axis, keepdims)

    return Specialized(choose)


def _norm(x: Spec, axes: Shape, keepdims: bool) -> Kernel | None:
    if not (axes and x.size):
        return None
    square, real = "norm(x)" if x.dtype.kind == "c" else "x * x", real_of(x.dtype)
    kernel = cupy.ReductionKernel(
        "T x", f"{real} y", square, "a + b", "y = sqrt(a)", "0", "length", reduce_type="double"
    )
    return lambda x: kernel(x, axis=axes, keepdims=keepdims)


def _sortable(x: Any) -> Any:
    # A radix sort puts a NaN whose sign bit is set first.
    return cupy.where(cupy.isnan(x), x.dtype.type("nan"), x) if x.dtype.kind == "f" else x


KERNELS: Kernels = {
    "argsort": lambda x, axis: cupy.argsort(_sortable(x), axis, kind="stable"),
    "sort": lambda x, axis: cupy.sort(_sortable(x), axis),
    "argmax": _position("argmax"),
    "argmin": _position("argmin"),
    "norm": Specialized(_norm),
}

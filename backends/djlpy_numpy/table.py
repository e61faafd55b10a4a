"""The kernels of any library that follows NumPy's API. CuPy builds on them too."""

import importlib
import operator
from typing import Any

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.dtypes import complex_of
from djlpy.ops.indexing import filled
from djlpy.ops.spec import Shape, Spec
from djlpy_numpy import sums

_SAME_NAME = """
    abs add ceil conj copysign cos cosh divide equal exp expm1 flatnonzero floor floor_divide
    greater greater_equal hypot isfinite isinf isnan less less_equal log log10 log1p log2 logaddexp
    matmul maximum minimum multiply negative nextafter not_equal remainder rint sign signbit sin
    sinh sqrt square subtract tan tanh trunc where cbrt bitwise_and bitwise_or bitwise_xor
    broadcast_to flip real imag
"""
_REDUCTIONS = "all any argmax argmin max min prod"
_LINALG = "cholesky eigh eigvalsh slogdet solve"
_OTHER_NAME = {
    "acos": "arccos",
    "acosh": "arccosh",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "atan2": "arctan2",
    "atanh": "arctanh",
    "bitwise_invert": "invert",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
    "pow": "power",
}


def kernels_of(xp: Any, scipy: str) -> Kernels:
    """Every primitive, given the library and the name of its SciPy, which is imported on use."""

    def special(name: str) -> Specialized:
        def choose(x: Spec) -> Kernel:
            function: Kernel = getattr(importlib.import_module(f"{scipy}.special"), name)
            return function if x.dtype.itemsize > 2 else lambda x: function(x).astype("float16")

        return Specialized(choose)

    def transform(name: str) -> Specialized:
        return Specialized(
            lambda *args: fourier(importlib.import_module(f"{scipy}.fft"), name, *args)
        )

    def reduction(name: str) -> Kernel:
        return lambda x, axis, keepdims: getattr(x, name)(axis=axis, keepdims=keepdims)

    def make_complex(real: Any, imag: Any) -> Any:
        out = xp.empty(xp.broadcast(real, imag).shape, complex_of(real.dtype))
        out[...], out.imag = real, imag
        return out

    def scatter_add(x: Any, values: Any, *args: Any) -> Any:
        xp.add.at(x, filled(args[-1], args), values)
        return x

    return {
        **{name: getattr(xp, name) for name in _SAME_NAME.split()},
        **{name: getattr(xp, own) for name, own in _OTHER_NAME.items()},
        **{name: special(name) for name in ("digamma", "erf", "erfinv", "gammaln")},
        **{name: transform(name) for name in ("fftn", "ifftn", "irfftn", "rfftn")},
        **{name: reduction(name) for name in _REDUCTIONS.split()},
        **{name: getattr(xp.linalg, name) for name in _LINALG.split()},
        "inverse": xp.linalg.inv,
        "qr": lambda a, complete: xp.linalg.qr(a, "complete" if complete else "reduced"),
        "svd": lambda a, full: xp.linalg.svd(a, full),
        "svdvals": lambda a: xp.linalg.svd(a, compute_uv=False),
        "full": lambda value, shape: xp.broadcast_to(value, shape).copy(),
        "zeros": lambda zero, shape: xp.zeros(shape, zero.dtype),
        "arange": lambda zero, count: xp.arange(count, dtype=zero.dtype),
        "astype": lambda x, dtype: x.astype(dtype),
        "copy": lambda x: xp.array(x, order="C"),
        "complex": make_complex,
        "reshape": Specialized(lambda x, shape: operator.methodcaller("reshape", shape)),
        "transpose": Specialized(lambda x, order: operator.methodcaller("transpose", order)),
        "concat": lambda *args: xp.concatenate(args[:-1], args[-1]),
        "diagonal": lambda x, offset: x.diagonal(offset, -2, -1),
        "triangle": lambda x, k, lower: xp.tril(x, k) if lower else xp.triu(x, k),
        "sum": Specialized(sums.choose_sum),
        "cumsum": Specialized(sums.choose_cumsum),
        "cumprod": lambda x, axis: x.cumprod(axis),
        "sort": lambda x, axis: xp.sort(x, axis),
        "argsort": lambda x, axis: xp.argsort(x, axis, kind="stable"),
        "searchsorted": lambda ordered, values, side: xp.searchsorted(ordered, values, side),
        "slice": operator.getitem,
        "assign": _assign,
        "gather": lambda x, *args: x[filled(args[-1], args)],
        "scatter": lambda x, values, *args: _assign(x, values, filled(args[-1], args)),
        "scatter_add": scatter_add,
    }


def fourier(library: Any, name: str, x: Spec, axes: Shape, sizes: Shape, norm: str) -> Kernel:
    """A library's transform. On the CPU, its function for one axis is the faster."""
    arguments: tuple[Any, ...]
    if len(axes) == 1 and not x.backend.device.is_gpu:
        function, arguments = getattr(library, name.removesuffix("n")), (*sizes, *axes, norm)
    else:
        function, arguments = getattr(library, name), (sizes, axes, norm)
    return lambda x: function(x, *arguments)


def _assign(x: Any, values: Any, key: Any) -> Any:
    x[key] = values
    return x

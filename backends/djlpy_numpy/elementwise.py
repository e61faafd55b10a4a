"""Elementwise kernels that are tuned for NumPy on the CPU."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy._core.umath import clip  # type: ignore[attr-defined]

from djlpy.backend import Kernel, Kernels, Specialized, takes_out
from djlpy.ops.spec import Spec

_LARGE = 2048
"""Elements from which more passes, or a slower start, pay for a faster inner loop."""


def _relu(x: Spec) -> Kernel:
    zero, maximum = np.zeros((), x.dtype), np.maximum
    if x.dtype.kind != "f" or x.size < _LARGE // 8:
        return takes_out(lambda x, out=None: maximum(x, zero, out=out))
    # Beside a number, `clip` is vectorised and `maximum` is not.
    infinity = np.array(math.inf, x.dtype)
    return takes_out(lambda x, out=None: clip(x, zero, infinity, out))


def _bound(ufunc: np.ufunc) -> Specialized:
    """`maximum` or `minimum`, as `clip` where the bound is a number."""

    def choose(x: Spec, bound: Spec) -> Kernel:
        if x.dtype.kind != "f" or x.size < _LARGE or bound.ndim:
            return ufunc
        if ufunc is np.maximum:
            return takes_out(lambda x, low, out=None: clip(x, low, math.inf, out))
        return takes_out(lambda x, high, out=None: clip(x, -math.inf, high, out))

    return Specialized(choose)


def _pow(x: Spec, exponent: Spec) -> Kernel:
    if x.dtype.kind != "f" or x.size < _LARGE // 8 or exponent.ndim:
        return np.power

    @takes_out
    def power(x: Any, exponent: Any, out: Any = None) -> Any:
        whole = exponent.item()
        if whole == 2:
            return np.square(x, out)
        if whole == 3:
            squares = np.square(x)
            return np.multiply(squares, x, squares if out is None else out)
        if not whole.is_integer() or -1 <= whole <= 1 or x.min() >= 0:
            return np.power(x, exponent, out)
        # A negative base takes NumPy off its vector loop, and a hundred times as long.
        sizes = np.abs(x)
        if whole % 2 == 0:
            return np.power(sizes, exponent, sizes if out is None else out)
        return np.copysign(np.power(sizes, exponent, sizes), x, sizes if out is None else out)

    return power


def _relu_gradient(g: Spec, result: Spec) -> Kernel:
    bits, dtype, zero = np.dtype(f"i{g.dtype.itemsize}"), g.dtype, np.zeros((), g.dtype)
    multiply, differs = np.multiply, np.not_equal

    @takes_out
    def gradient(g: Any, result: Any, out: Any = None) -> Any:
        # Multiplying the bits turns even an infinite gradient into 0, and is faster than `where`.
        if out is None:
            return multiply(g.view(bits), differs(result, zero)).view(dtype)
        multiply(g.view(bits), differs(result, zero), out.view(bits))
        return out

    return gradient


def _where(condition: Spec, a: Spec, b: Spec) -> Kernel:
    dtype = a.dtype
    if condition.size < _LARGE or dtype.itemsize > 8:
        return np.where
    bits = np.dtype(f"u{dtype.itemsize}")

    def where(condition: Any, a: Any, b: Any) -> Any:
        # NumPy branches on each element, and a branch that the processor cannot foresee is slow.
        otherwise = b.view(bits)
        is_zero = otherwise.ndim == 0 and not otherwise
        out = np.multiply(a.view(bits) if is_zero else a.view(bits) ^ otherwise, condition)
        return (out if is_zero else np.bitwise_xor(out, otherwise, out)).view(dtype)

    return where


def _over_logistic(x: Spec, by_x: bool) -> Kernel | None:
    """`1 / (1 + exp(-x))`, or `x` over the same."""
    one = np.ones((), x.dtype)

    def denominator(x: Any, out: Any) -> Any:
        out = np.negative(x, out)
        return np.add(np.exp(out, out), one, out)

    def silu(x: Any) -> Any:
        return np.divide(x, out := denominator(x, None), out)

    @takes_out
    def sigmoid(x: Any, out: Any = None) -> Any:
        return np.divide(one, out := denominator(x, out), out)

    return (silu if by_x else sigmoid) if x.ndim else None


def _sigmoid_gradient(g: Spec, result: Spec) -> Kernel | None:
    one = np.ones((), g.dtype)

    def gradient(g: Any, result: Any) -> Any:
        out = np.subtract(one, result)
        np.multiply(out, result, out)
        return np.multiply(out, g, out)

    return gradient if g.ndim else None


def _when_small(kernel: Kernel, limit: int = _LARGE) -> Specialized:
    """One call for small arrays. Large ones are faster in the portable, vectorised passes."""
    return Specialized(lambda *specs: kernel if max(s.size for s in specs) < limit else None)


def logical_kernels(library: Any) -> Kernels:
    """The logical ops of NumPy or Torch."""
    names = ("logical_and", "logical_not", "logical_or", "logical_xor")
    return {name: _when_small(getattr(library, name)) for name in names}


def _softplus(x: Spec) -> Kernel | None:
    zero = np.zeros((), x.dtype)
    return (lambda x: np.logaddexp(x, zero)) if x.size < _LARGE // 16 else None


def _xlogy(a: Spec, b: Spec) -> Kernel | None:
    if a.dtype.itemsize == 2 or max(a.size, b.size) >= _LARGE // 4:
        return None
    from scipy.special import xlogy

    return xlogy  # type: ignore[no-any-return]


KERNELS: Kernels = {
    "clip": clip,
    **logical_kernels(np),
    "logaddexp": _when_small(np.logaddexp, _LARGE // 4),
    "maximum": _bound(np.maximum),
    "minimum": _bound(np.minimum),
    "pow": Specialized(_pow),
    "relu": Specialized(_relu),
    "relu_gradient": Specialized(_relu_gradient),
    "sigmoid": Specialized(partial(_over_logistic, by_x=False)),
    "sigmoid_gradient": Specialized(_sigmoid_gradient),
    "silu": Specialized(partial(_over_logistic, by_x=True)),
    "softplus": Specialized(_softplus),
    "where": Specialized(_where),
    "xlogy": Specialized(_xlogy),
}

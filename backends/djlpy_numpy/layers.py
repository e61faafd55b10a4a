"""Batch normalisation and GELU on the CPU, in fewer passes than their portable definitions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.dtypes import float32
from djlpy.ops.normalization import Scheme
from djlpy.ops.spec import Spec
from djlpy_numpy.images import batch_first, batch_last

_ODDS = (
    0.79788494,
    0.036333084,
    -3.2594743e-5,
    -5.5306317e-5,
    3.9647733e-6,
    -1.3226629e-7,
    1.7562778e-9,
)
"""The normal distribution function is (1 + tanh(x p(x²))) / 2 for this p, to 3e-8 up to |x| = 6."""
_PIECE = 1 << 15
"""So many elements stay in cache through a chain of passes."""


def _planes(x: Any) -> Any:
    """Images as (height, channels, everything else)."""
    return batch_last(x).reshape(x.shape[2], x.shape[1], -1)


def _images(planes: Any, like: Any) -> Any:
    return batch_first(planes.reshape(*planes.shape[:2], like.shape[3], len(like)))


def _totals(a: Any, b: Any = None) -> Any:
    """The sum of `a`, or of `a * b`, for each channel, as a column."""
    b = np.ones(a.shape[2], a.dtype) if b is None else b
    return np.vecdot(a, b).sum(0, np.float64).astype(a.dtype)[:, None]


def _standardize(x: Any, gamma: Any, beta: Any, eps: float) -> tuple[Any, ...]:
    planes, count = _planes(x), x.size // len(gamma)
    mean = _totals(planes) / count
    out = planes - mean
    scale = 1 / np.sqrt(_totals(out, out) / count + eps)
    out *= scale * gamma[:, None]
    out += beta[:, None]
    return _images(out, x), mean.reshape(1, -1, 1, 1), scale.reshape(1, -1, 1, 1)


def _standardize_gradients(g: Any, x: Any, gamma: Any, *rest: Any) -> tuple[Any, ...]:
    mean, scale = (moment.reshape(-1, 1) for moment in rest[:2])
    g, out, count = _planes(g), _planes(x) - mean, x.size // len(gamma)
    of_gamma, of_beta = _totals(g, out) * scale, _totals(g)
    out *= of_gamma * scale / -count
    out += g
    out -= of_beta / count
    out *= scale * gamma[:, None]
    return _images(out, x), of_gamma[:, 0], of_beta[:, 0]


def _for_images(kernel: Callable[..., Any]) -> Specialized:
    def choose(x: Spec, *rest: Any) -> Kernel | None:
        scheme: Scheme = rest[-1]
        fits = x.ndim == 4 and x.size and scheme.axes == scheme.shared == (0, 2, 3)
        return (lambda *arrays: kernel(*arrays, scheme.eps)) if fits else None

    return Specialized(choose)


def _normal_cdf(x: Any) -> Any:
    """Several times faster than SciPy's `erf`, and as exact as float32 can be."""
    x = x.clip(-6, 6)
    squared = x * x
    out = squared * _ODDS[-1]
    for coefficient in _ODDS[-2:0:-1]:
        out += coefficient
        out *= squared
    out += _ODDS[0]
    out *= x
    np.tanh(out, out)
    out += 1
    out *= 0.5
    return out


def _gelu_gradient(g: Any, x: Any) -> Any:
    return (np.exp(x * x * -0.5) * x * math.tau**-0.5 + _normal_cdf(x)) * g


def _in_pieces(kernel: Kernel) -> Specialized:
    """An elementwise float32 kernel, run on one piece of its operands after another."""

    def run(*operands: Any) -> Any:
        flags: Any = ["external_loop", "buffered"]
        with np.nditer([*operands, None], flags, buffersize=_PIECE) as pieces:
            for *parts, out in pieces:
                out[...] = kernel(*parts)
            return pieces.operands[-1]

    return Specialized(lambda x, *_: run if x.dtype == float32 and x.size else None)


KERNELS: Kernels = {
    "gelu": _in_pieces(lambda x: _normal_cdf(x) * x),
    "gelu_gradient": _in_pieces(_gelu_gradient),
    "standardize": _for_images(_standardize),
    "standardize_gradients": _for_images(_standardize_gradients),
}

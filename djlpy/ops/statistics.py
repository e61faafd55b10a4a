"""Means, spreads, norms and softmax: composites over the reductions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from djlpy.dtypes import DType, accumulator, inexact, real_of
from djlpy.ops.arithmetic import nonzero_length
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.reductions import count, kept, reduction
from djlpy.ops.rules import ANY, ORDERED, REAL, Axes, of_kind, one_axis, real
from djlpy.ops.samples import from_scipy, sample
from djlpy.ops.spec import Shape, Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _wide(dtype: DType) -> DType:
    return accumulator(inexact(dtype))


def _wide_real(dtype: DType) -> DType:
    return _wide(of_kind(dtype, ORDERED))


_magnitude = reduction(_wide, lambda dtype: real_of(inexact(dtype)))


def _squared(x: NDArray) -> NDArray:
    return x.real().square() + x.imag().square() if x.dtype.kind == "c" else x.square()


MEAN = Op(
    "mean",
    1,
    reduction(_wide, inexact),
    each(
        lambda g, out, x, axes, _: kept(g / count(x.shape, axes), x.shape, axes).broadcast(x.shape)
    ),
    portable=lambda x, axes, keepdims: x.sum(axes, keepdims) / count(x.shape, axes),
)
sample("mean", lambda x: x.mean(), "mn", kinds=ANY)
sample("mean over two axes", lambda x: x.mean(axis=(0, 2), keepdims=True), "bmn")


def _freedom(shape: Shape, axes: Shape, ddof: float) -> float:
    return max(count(shape, axes) - ddof, 0)


def _variance(x: NDArray, axes: Shape, keepdims: bool, ddof: float) -> NDArray:
    return _squared(x - x.mean(axes, True)).sum(axes, keepdims) / _freedom(x.shape, axes, ddof)


def _deviations(g: NDArray, x: NDArray, axes: Shape, ddof: float) -> NDArray:
    return (x - x.mean(axes, True)).muli(kept(g / _freedom(x.shape, axes, ddof), x.shape, axes))


VAR = Op(
    "var",
    1,
    _magnitude,
    each(lambda g, out, x, axes, _, ddof: _deviations(g * 2, x, axes, ddof)),
    saves="operands",
    portable=_variance,
)
STD = Op(
    "std",
    1,
    _magnitude,
    each(lambda g, out, x, axes, _, ddof: _deviations(g / nonzero_length(out), x, axes, ddof)),
    saves="both",
    portable=lambda x, *params: VAR(x, *params).sqrt(),
)
sample("var", lambda x: x.var(axis=0, ddof=1), "mn")
sample("std", lambda x: x.std(axis=1, keepdims=True), "mn")

NORM = Op(
    "norm",
    1,
    _magnitude,
    each(lambda g, out, x, axes, _: x * kept(g / nonzero_length(out), x.shape, axes)),
    saves="both",
    portable=lambda x, axes, keepdims: _squared(x).sum(axes, keepdims).sqrt(),
)
"""The Euclidean length over axes."""


def _power_norm(x: NDArray, axes: Shape, keepdims: bool, order: float) -> NDArray:
    sizes = x.abs()
    return (
        sizes.sum(axes, keepdims)
        if order == 1
        else (sizes**order).sum(axes, keepdims) ** (1 / order)
    )


def _power_norm_gradient(
    g: NDArray, out: NDArray, x: NDArray, axes: Shape, keepdims: bool, order: float
) -> NDArray:
    signed = x.sign() * kept(g, x.shape, axes)
    if order == 1:
        return signed
    return (x == 0).where(0, signed * (x.abs() / kept(out, x.shape, axes)) ** (order - 1))


POWER_NORM = Op(
    "power_norm", 1, _magnitude, each(_power_norm_gradient), saves="both", portable=_power_norm
)
"""The norm of any finite order but 0."""


def norm(x: NDArray, order: float, axis: Axes, keepdims: bool) -> NDArray:
    """The vector norm of an order other than 2."""
    order = real(order, "the order of a norm")
    if math.isinf(order) and (x.size or order < 0):
        sizes = x.to_type(inexact(x.dtype)).abs()
        return sizes.max(axis, keepdims) if order > 0 else sizes.min(axis, keepdims)
    if order == 0:
        return x.count_nonzero(axis, keepdims).to_type(real_of(inexact(x.dtype)))
    return POWER_NORM(x, axis, keepdims, 1 if math.isinf(order) else order)


def normalize(x: NDArray, order: float, axis: Axes, eps: float) -> NDArray:
    """Divide by the norm, or by `eps` where that is larger."""
    length = x.norm(order, axis, keepdims=True)
    least = max(real(eps, "eps"), float(np.finfo(length.dtype).smallest_subnormal))
    return x / length.maximum(least)


sample("norm", lambda x: x.norm(), "mn", reference=np.linalg.norm)
for _order in (2, 1, 3, 0, math.inf):
    sample(
        f"norm of order {_order}",
        lambda x, order=_order: x.norm(order, axis=1, keepdims=True),
        "mn",
        reference=lambda x, order=_order: np.linalg.norm(x, order, axis=1, keepdims=True),
    )
sample(
    "normalize",
    lambda x: x.normalize(),
    "mn:nonzero",
    reference=lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
)


def _logsumexp(x: NDArray, axes: Shape, keepdims: bool) -> NDArray:
    if x.size == 0:
        return x.sum(axes, keepdims).log()
    peak = x.max(axes, True)
    peak = peak.is_finite().where(peak, 0)
    total = (x - peak).exp().sum(axes, True).log() + peak
    return total if keepdims else total.squeeze(axes)


LOGSUMEXP = Op(
    "logsumexp",
    1,
    reduction(_wide_real, inexact),
    each(lambda g, out, x, axes, _: kept(g, x.shape, axes) * (x - kept(out, x.shape, axes)).exp()),
    saves="both",
    portable=_logsumexp,
)
sample(
    "logsumexp",
    lambda x: x.logsumexp(1),
    "mn",
    reference=from_scipy("special", "logsumexp", axis=1),
    kinds=REAL,
)


def _softmax_rule(x: Spec, axis: int) -> Decision:
    result = Result(inexact(x.dtype), x.shape)
    return Decision(result, (one_axis(axis, x.ndim),), [_wide_real(x.dtype)])


def _below_peak(x: NDArray, axis: int) -> NDArray:
    return x - x.max(axis, True) if x.size else x.duplicate()


def _softmax(x: NDArray, axis: int) -> NDArray:
    return (weights := _below_peak(x, axis).exp()).divi(weights.sum(axis, True))


def _log_softmax(x: NDArray, axis: int) -> NDArray:
    shifted = _below_peak(x, axis)
    return shifted.subi(shifted.exp().sum(axis, True).log())


SOFTMAX = Op(
    "softmax",
    1,
    _softmax_rule,
    each(lambda g, out, x, axis: SOFTMAX_GRADIENT(g, out, axis)),
    saves="result",
    portable=_softmax,
)
LOG_SOFTMAX = Op(
    "log_softmax",
    1,
    _softmax_rule,
    each(lambda g, out, x, axis: LOG_SOFTMAX_GRADIENT(g, out, axis)),
    saves="result",
    portable=_log_softmax,
)


def _gradient_rule(g: Spec, out: Spec, axis: int) -> Decision:
    return Decision(Result(out.dtype, out.shape), (axis,))


SOFTMAX_GRADIENT: Op = Op(
    "softmax_gradient",
    2,
    _gradient_rule,
    portable=lambda g, out, axis: (g - (g * out).sum(axis, True)).muli(out),
)
LOG_SOFTMAX_GRADIENT: Op = Op(
    "log_softmax_gradient",
    2,
    _gradient_rule,
    portable=lambda g, out, axis: out.exp().muli(-g.sum(axis, True)).addi(g),
)
sample(
    "softmax",
    lambda x: x.softmax(1),
    "mn",
    reference=from_scipy("special", "softmax", axis=1),
    kinds=REAL,
)
sample(
    "log_softmax",
    lambda x: x.log_softmax(0),
    "mn",
    reference=from_scipy("special", "log_softmax", axis=0),
    kinds=REAL,
)

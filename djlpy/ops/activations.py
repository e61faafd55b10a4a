"""The activations that are not methods of an array. Each has a second op for its gradient."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.ops.layers import real_decision
from djlpy.ops.op import Op, each
from djlpy.ops.samples import from_scipy, sample

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _declare(
    name: str,
    function: Callable[..., NDArray],
    derivative: Callable[..., NDArray],
    reference: Callable[..., Any],
    *example: float,
) -> Op:
    gradient = Op(
        f"{name}_gradient",
        2,
        lambda g, x, *params: real_decision((g, x), x.shape, *params),
        portable=lambda g, x, *params: derivative(x, *params).muli(g),
        elementwise=True,
    )
    op = Op(
        name,
        1,
        lambda x, *params: real_decision((x,), x.shape, *params),
        each(lambda g, out, x, *params: gradient(g, x, *params)),
        saves="operands",
        portable=function,
        elementwise=True,
    )
    sample(name, lambda x: op(x, *example), "mn:nonzero", reference=reference, kinds="f")
    return op


def _unless_positive(x: NDArray, slope: NDArray | float) -> NDArray:
    # Arithmetic is several times faster than `where` on a condition that changes at random.
    positive = (x > 0).to_type(x.dtype)
    return (1 - positive).muli(slope).addi(positive)


def _leaky_relu(x: NDArray, slope: float) -> NDArray:
    return x.maximum(x * slope) if 0 < slope <= 1 else _unless_positive(x, slope).muli(x)


def _leaky_relu_derivative(x: NDArray, slope: float) -> NDArray:
    return (x > 0).to_type(x.dtype).maximum(slope) if 0 < slope <= 1 else _unless_positive(x, slope)


def _normal_cdf(x: NDArray) -> NDArray:
    return (x * math.sqrt(0.5)).erf().addi(1).muli(0.5)


def _silu_derivative(x: NDArray) -> NDArray:
    gate = x.sigmoid()
    return (1 - gate).muli(x).addi(1).muli(gate)


LEAKY_RELU = _declare(
    "leaky_relu",
    _leaky_relu,
    _leaky_relu_derivative,
    lambda x: np.where(x > 0, x, x * 0.25),
    0.25,
)
ELU = _declare(
    "elu",
    lambda x, alpha: x.minimum(0).expm1().muli(alpha).addi(x.relu()),
    lambda x, alpha: _unless_positive(x, x.minimum(0).exp().muli(alpha)),
    lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0)) * 0.5),
    0.5,
)
GELU = _declare(
    "gelu",
    lambda x: _normal_cdf(x).muli(x),
    lambda x: (x.square() * -0.5).exp().muli(x).divi(math.sqrt(math.tau)).addi(_normal_cdf(x)),
    lambda x: x * from_scipy("special", "ndtr")(x).astype(x.dtype),
)
SILU = _declare(
    "silu",
    lambda x: x.sigmoid().muli(x),
    _silu_derivative,
    lambda x: x * from_scipy("special", "expit")(x).astype(x.dtype),
)
SOFTPLUS = _declare(
    "softplus",
    lambda x: (-x.abs()).exp().log1p().addi(x.relu()),
    lambda x: x.sigmoid(),
    lambda x: np.logaddexp(x, 0),
)

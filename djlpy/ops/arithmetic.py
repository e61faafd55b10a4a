"""Arithmetic on two broadcast operands, and clipping."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import DType, Scalar, inexact, with_scalar
from djlpy.errors import DivisionByZeroError, DjlpyError, InvalidArgumentError
from djlpy.ops.checks import require
from djlpy.ops.op import Backward, Decision, Op, conj, each
from djlpy.ops.rules import ANY, NUMERIC, ORDERED, REAL, elementwise, floating, real_floating
from djlpy.ops.samples import from_scipy, sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _binary(name: str, rule: Callable[..., Decision], gradient: Backward, **options: Any) -> Op:
    if rule in (floating, real_floating):
        options["scalar"] = _floating_scalar
    return Op(name, 2, rule, gradient, elementwise=True, **options)


def _floating_scalar(dtype: DType, value: Scalar) -> tuple[DType, Scalar]:
    return with_scalar(inexact(dtype), value), value


def _same(g: NDArray, *_: Any) -> NDArray:
    return g


ADD = _binary("add", elementwise(ANY), each(_same, _same))
sample("add", operator.add, "mn", "mn", kinds=ANY)
sample("add, broadcast", operator.add, "m1n", "k1")
sample("add a number", lambda x: x + 2, "mn")

SUBTRACT = _binary("subtract", elementwise(NUMERIC), each(_same, lambda g, *_: -g))
sample("sub", operator.sub, "mn", "n")
sample("sub from a number", lambda x: 3 - x, "mn")

MULTIPLY = _binary(
    "multiply",
    elementwise(ANY),
    each(lambda g, out, a, b: g * conj(b), lambda g, out, a, b: g * conj(a)),
    saves="others",
)
sample("mul", operator.mul, "mn", "m1", kinds=ANY)
sample("mul by a number", lambda x: x * 0.5, "mn")

DIVIDE = _binary(
    "divide",
    floating,
    each(lambda g, out, a, b: g / conj(b), lambda g, out, a, b: conj((a / b).divi(-b)).muli(g)),
    saves="operands",
)
sample("div", operator.truediv, "mn", "n:nonzero")
sample("div a number", lambda x: 3 / x, "mn:nonzero")

FLOOR_DIVIDE = _binary("floor_divide", elementwise(REAL), each(None, None))
sample("floor_div", operator.floordiv, "mn", "n:nonzero", kinds=REAL)

REMAINDER = _binary(
    "remainder",
    elementwise(REAL),
    each(_same, lambda g, out, a, b: ((out - a) / b).round().muli(g)),
    saves="both",
)
sample("mod", operator.mod, "mn", "n:nonzero", kinds=REAL)

POW = _binary(
    "pow",
    elementwise(NUMERIC),
    each(
        lambda g, out, a, b: conj(a ** (b - (b != 0))).muli(conj(b)).muli(g),
        lambda g, out, a, b: g * conj(((a == 0) & (b.real() >= 0)).where(0, out * a.log())),
    ),
    saves="both",
)
sample("pow", operator.pow, "mn:positive", "n:small")
sample("pow of a number", lambda x: x**3, "mn")


def check_integer_operand(right: NDArray | int, op: Op) -> None:
    """Refuse the integer divisors and exponents that have no integer result."""
    error: type[DjlpyError]
    if op is POW:
        allowed, error = right >= 0, InvalidArgumentError
        message = "pow: integers cannot be raised to negative powers; convert with to_type first"
    else:
        allowed, error = right != 0, DivisionByZeroError
        message = f"{op.name}: integer division by zero"
    if not isinstance(allowed, bool):
        require(allowed, error, message)
    elif not allowed:
        raise error(message)


def _share(g: NDArray, wins: NDArray, a: NDArray, b: NDArray) -> NDArray:
    """Ties split the gradient. An operand that is not beaten, even by NaN, gets it."""
    return (a == b).where(g * 0.5, wins.where(g, 0))


MAXIMUM = _binary(
    "maximum",
    elementwise(ORDERED),
    each(
        lambda g, out, a, b: _share(g, ~(a < b), a, b),
        lambda g, out, a, b: _share(g, ~(b < a), a, b),
    ),
    saves="operands",
)
MINIMUM = _binary(
    "minimum",
    elementwise(ORDERED),
    each(
        lambda g, out, a, b: _share(g, ~(a > b), a, b),
        lambda g, out, a, b: _share(g, ~(b > a), a, b),
    ),
    saves="operands",
)
sample("maximum", lambda a, b: a.maximum(b), "mn", "n", reference=np.maximum, kinds=ORDERED)
sample("minimum", lambda a, b: a.minimum(b), "mn", "n", reference=np.minimum, kinds=ORDERED)

CLIP = Op(
    "clip",
    3,
    elementwise(REAL),
    each(
        lambda g, out, x, low, high: ((x >= low) & (x <= high)).where(g, 0),
        lambda g, out, x, low, high: ((x < low) & (low <= high)).where(g, 0),
        lambda g, out, x, low, high: ((x > high) | (high < low)).where(g, 0),
    ),
    saves="operands",
    portable=lambda x, low, high: x.maximum(low).minimum(high),
    elementwise=True,
)
# Unlike a tie of `maximum`, an element at a bound gets the whole gradient.
AT_LEAST = MAXIMUM.spelled(
    "clip",
    CLIP.rule,
    each(
        lambda g, out, x, low: (x >= low).where(g, 0), lambda g, out, x, low: (x < low).where(g, 0)
    ),
)
AT_MOST = MINIMUM.spelled(
    "clip",
    CLIP.rule,
    each(
        lambda g, out, x, high: (x <= high).where(g, 0),
        lambda g, out, x, high: (x > high).where(g, 0),
    ),
)
sample("clip above", lambda x, high: x.clip(max=high), "mn", "n", kinds=REAL)
sample("clip", lambda x: x.clip(-0.5, 1.25), "mn", kinds=REAL)
sample("clip below", lambda x: x.clip(min=1), "mn", kinds=REAL)
sample("clip by arrays", lambda x, low, high: x.clip(low, high), "mn", "n", "m1", kinds=REAL)


def nonzero_length(length: NDArray) -> NDArray:
    """A divisor that makes the gradient 0 where the length is."""
    return (length == 0).where(math.inf, length)


def _atan2_gradient(
    needed: Sequence[bool], g: NDArray, out: Spec, a: NDArray, b: NDArray
) -> list[NDArray | None]:
    squared = nonzero_length(a * a + b * b)
    pairs = zip((b, -a), needed, strict=True)
    return [(x / squared).muli(g) if need else None for x, need in pairs]


def _hypot_gradient(
    needed: Sequence[bool], g: NDArray, out: NDArray, *sides: NDArray
) -> list[NDArray | None]:
    length = nonzero_length(out)
    return [(x / length).muli(g) if need else None for x, need in zip(sides, needed, strict=True)]


ATAN2 = _binary("atan2", real_floating, _atan2_gradient, saves="operands")
HYPOT = _binary("hypot", real_floating, _hypot_gradient, saves="both")
COPYSIGN = _binary(
    "copysign",
    real_floating,
    each(lambda g, out, a, b: g * a.sign() * out.sign(), None),
    saves="both",
)
NEXTAFTER = _binary("nextafter", real_floating, each(_same, None))
LOGADDEXP = _binary(
    "logaddexp",
    real_floating,
    each(lambda g, out, a, b: g * (a - b).sigmoid(), lambda g, out, a, b: g * (b - a).sigmoid()),
    saves="operands",
    portable=lambda a, b: a.maximum(b) + (a == b).where(0, -(a - b).abs()).exp().log1p(),
)
XLOGY = _binary(
    "xlogy",
    real_floating,
    each(
        lambda g, out, a, b: g * ((a == 0) & (b <= 0)).where(0, b.log()),
        lambda g, out, a, b: g * (a == 0).where(0, a / b),
    ),
    saves="operands",
    portable=lambda a, b: ((a == 0) & ~b.is_nan()).where(0, a * b.log()),
)
for _name in ("atan2", "hypot", "copysign", "nextafter", "logaddexp"):
    sample(
        _name,
        lambda a, b, name=_name: getattr(a, name)(b),
        "mn",
        "n",
        reference=getattr(np, _name),
        kinds=REAL,
    )
sample(
    "xlogy",
    lambda a, b: a.xlogy(b),
    "mn",
    "n:positive",
    reference=from_scipy("special", "xlogy"),
    kinds=REAL,
)

"""Signs, rounding and the parts of complex numbers."""

from __future__ import annotations

from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from djlpy.dtypes import accumulator, bool_, complex_of, fits, float64, inexact, int64, real_of
from djlpy.ops.op import Op, conj, each
from djlpy.ops.rules import ANY, NUMERIC, ORDERED, REAL, elementwise, integer, of_kind
from djlpy.ops.samples import sample

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

_numeric = elementwise(NUMERIC)
_to_real = elementwise(NUMERIC, result=real_of)

NEGATIVE = Op("negative", 1, _numeric, each(lambda g, out, x: -g), elementwise=True)
sample("neg", lambda x: -x, "mn")

ABS = Op(
    "abs", 1, _to_real, each(lambda g, out, x: x.sign().muli(g)), saves="operands", elementwise=True
)
sample("abs", abs, "mn")

SQUARE = Op(
    "square",
    1,
    _numeric,
    each(lambda g, out, x: (g * 2).muli(conj(x))),
    saves="operands",
    portable=lambda x: x * x,
    elementwise=True,
)
sample("square", lambda x: x.square(), "mn", reference=np.square)


def _sign_gradient(g: NDArray, out: NDArray, x: NDArray) -> NDArray | None:
    if x.dtype.kind != "c":
        return None
    return (x == 0).where(0, out * 1j * (out.conj() * g).imag() / x.abs())


SIGN = Op("sign", 1, _numeric, each(_sign_gradient), saves="both", elementwise=True)
sample("sign", lambda x: x.sign(), "mn", reference=np.sign)

SIGNBIT = Op("signbit", 1, elementwise(ORDERED, inexact, lambda _: bool_), elementwise=True)
sample("signbit", lambda x: x.signbit(), "mn", reference=np.signbit, kinds="f")

RELU = Op(
    "relu",
    1,
    elementwise(REAL),
    each(lambda g, out, x: RELU_GRADIENT(g, out)),
    saves="result",
    portable=lambda x: x.maximum(0),
    elementwise=True,
)
RELU_GRADIENT: Op = Op(
    "relu_gradient", 2, _numeric, portable=lambda g, out: (out == 0).where(0, g), elementwise=True
)
"""`out` is a result of `relu`, so it is never negative. A NaN passes the gradient on."""
sample("relu", lambda x: x.relu(), "mn", reference=lambda x: np.maximum(x, 0), kinds=REAL)

FLOOR, CEIL, TRUNC, RINT = (
    Op(name, 1, elementwise("f"), each(None), elementwise=True)
    for name in ("floor", "ceil", "trunc", "rint")
)
for _name in ("floor", "ceil", "trunc", "round"):
    sample(_name, methodcaller(_name), "mn", reference=getattr(np, _name), kinds=REAL)
sample("round to tens", lambda x: (x * 7).round(-1), "mn", kinds="i")


def whole(op: Op, x: NDArray) -> NDArray:
    """Round with `op`; integers are whole already."""
    return x.to_type(x.dtype) if x.dtype.kind in "bui" else op(x)


def round_to(x: NDArray, decimals: int) -> NDArray:
    """Round halves to even, at a decimal place."""
    decimals = integer(decimals, "decimals")
    if x.dtype.kind == "c":
        return COMPLEX(round_to(x.real(), decimals), round_to(x.imag(), decimals))
    if decimals == 0 or (decimals > 0 and x.dtype.kind != "f"):
        return whole(RINT, x)
    if x.dtype.kind != "f":
        return _round_integers(x, 10 ** min(-decimals, 20))
    wide, scale = x.to_type(accumulator(x.dtype)), 10.0 ** min(abs(decimals), 308)
    rounded = RINT(wide * scale) / scale if decimals > 0 else RINT(wide / scale) * scale
    # Scaling overflows only where there is no digit left to round.
    return rounded.is_finite().where(rounded, wide.stop_gradient()).to_type(x.dtype)


def _round_integers(x: NDArray, step: int) -> NDArray:
    # A double holds a narrower integer, and tells exactly whether its quotient is a half.
    if of_kind(x.dtype, REAL) != int64 or not fits(step, int64):
        return RINT(x.to_type(float64).divi(step)).muli(step).to_type(int64).to_type(x.dtype)
    steps = x // step
    rest = x - steps * step
    # An odd count of steps tips a half upwards.
    return steps.addi(rest.addi(steps & 1) > step // 2).muli(step)


CONJ = Op("conj", 1, elementwise("c"), each(lambda g, out, x: g.conj()), elementwise=True)
REAL_PART = Op("real", 1, _to_real, each(lambda g, out, x: g), memory="view")
IMAG_PART = Op(
    "imag", 1, _to_real, each(lambda g, out, x: COMPLEX(g.zeros_like(), g)), memory="view"
)
COMPLEX: Op = Op(
    "complex",
    2,
    elementwise(ORDERED, lambda dtype: real_of(complex_of(dtype)), complex_of),
    each(lambda g, *_: g.real(), lambda g, *_: g.imag()),
    elementwise=True,
)
ANGLE = Op(
    "angle",
    1,
    elementwise(ANY, inexact, real_of),
    each(lambda g, out, x: (x == 0).where(0, g * 1j / x.conj()) if x.dtype.kind == "c" else None),
    saves="operands",
    portable=lambda x: x.imag().atan2(x.real()),
    elementwise=True,
)
sample("conj", lambda x: x.conj(), "mn")
sample("real", lambda x: x.real(), "mn", reference=np.real, kinds=ANY)
sample("imag", lambda x: x.imag(), "mn", reference=np.imag)
sample("angle", lambda x: x.angle(), "mn", reference=np.angle)
sample(
    "complex", lambda a, b: a.complex(b), "mn", "n", reference=lambda a, b: a + 1j * b, kinds=REAL
)

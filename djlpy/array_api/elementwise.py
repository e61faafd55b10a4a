"""The elementwise functions. Most are an op, or a method of NDArray, under the standard's name."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from djlpy.array_api.managers import checked
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.scalars import Operand, combine, reflected
from djlpy.ops import arithmetic, logic
from djlpy.ops.op import Op

Unary: TypeAlias = Callable[[NDArray], NDArray]
Binary: TypeAlias = Callable[[Operand, Operand], NDArray]
Function = TypeVar("Function", bound=Callable[..., NDArray])


def _named(function: Function, name: str) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The standard's `{name}`, of each element."
    return function


def _unary(name: str, method: Unary | None = None) -> Unary:
    run: Unary = method or getattr(NDArray, name)

    def function(x: NDArray, /) -> NDArray:
        return run(x if type(x) is NDArray else checked(x))

    return _named(function, name)


def _binary(name: str, op: Op) -> Binary:
    def function(x1: Any, x2: Any, /) -> NDArray:
        return combine(op, x1, x2) if type(x1) is NDArray else reflected(op, checked(x2), x1)

    return _named(function, name)


def _through(name: str, method: str) -> Binary:
    """A function of two operands that is more than one op, by its operator's methods."""
    run: Binary = getattr(NDArray, f"__{method}__")
    run_reflected: Binary = getattr(NDArray, f"__r{method}__")

    def function(x1: Any, x2: Any, /) -> NDArray:
        return run(x1, x2) if type(x1) is NDArray else run_reflected(checked(x2), x1)

    return _named(function, name)


# NumPy and Torch get these two wrong at complex infinities, where the plain formulas are right.
def _expm1(x: NDArray) -> NDArray:
    if x.dtype.kind != "c":
        return x.expm1()
    return (x.is_finite() & (x != 0)).where(x.expm1(), x.exp() - 1)


def _log1p(x: NDArray) -> NDArray:
    return x.is_finite().where(x.log1p(), (x + 1).log()) if x.dtype.kind == "c" else x.log1p()


abs = _unary("abs")
acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
bitwise_invert = _unary("bitwise_invert", operator.invert)
ceil = _unary("ceil")
conj = _unary("conj")
cos = _unary("cos")
cosh = _unary("cosh")
exp = _unary("exp")
expm1 = _unary("expm1", _expm1)
floor = _unary("floor")
imag = _unary("imag")
isfinite = _unary("isfinite", NDArray.is_finite)
isinf = _unary("isinf", NDArray.is_infinite)
isnan = _unary("isnan", NDArray.is_nan)
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p", _log1p)
log2 = _unary("log2")
logical_not = _unary("logical_not")
negative = _unary("negative", NDArray.neg)
positive = _unary("positive", operator.pos)
real = _unary("real")
reciprocal = _unary("reciprocal", lambda x: 1 / x)
round = _unary("round")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")

add = _binary("add", arithmetic.ADD)
atan2 = _binary("atan2", arithmetic.ATAN2)
bitwise_and = _binary("bitwise_and", logic.AND)
bitwise_left_shift = _binary("bitwise_left_shift", logic.LEFT_SHIFT)
bitwise_or = _binary("bitwise_or", logic.OR)
bitwise_right_shift = _binary("bitwise_right_shift", logic.RIGHT_SHIFT)
bitwise_xor = _binary("bitwise_xor", logic.XOR)
copysign = _binary("copysign", arithmetic.COPYSIGN)
divide = _binary("divide", arithmetic.DIVIDE)
equal = _binary("equal", logic.EQUAL)
floor_divide = _through("floor_divide", "floordiv")
greater = _binary("greater", logic.GREATER)
greater_equal = _binary("greater_equal", logic.GREATER_EQUAL)
hypot = _binary("hypot", arithmetic.HYPOT)
less = _binary("less", logic.LESS)
less_equal = _binary("less_equal", logic.LESS_EQUAL)
logaddexp = _binary("logaddexp", arithmetic.LOGADDEXP)
logical_and = _binary("logical_and", logic.LOGICAL_AND)
logical_or = _binary("logical_or", logic.LOGICAL_OR)
logical_xor = _binary("logical_xor", logic.LOGICAL_XOR)
maximum = _binary("maximum", arithmetic.MAXIMUM)
minimum = _binary("minimum", arithmetic.MINIMUM)
multiply = _binary("multiply", arithmetic.MULTIPLY)
nextafter = _binary("nextafter", arithmetic.NEXTAFTER)
not_equal = _binary("not_equal", logic.NOT_EQUAL)
pow = _through("pow", "pow")
remainder = _through("remainder", "mod")
subtract = _binary("subtract", arithmetic.SUBTRACT)


def clip(x: NDArray, /, min: Operand | None = None, max: Operand | None = None) -> NDArray:
    """The elements limited to a range. Bounds of their own kind do not widen the dtype."""
    clipped = checked(x).clip(min, max)
    widened = clipped.dtype != x.dtype and (x.dtype.kind == "f" or clipped.dtype.kind != "f")
    if widened and x.dtype.kind in "ui":
        limits = np.iinfo(x.dtype)  # A bound out of range would otherwise wrap around.
        clipped = clipped.clip(limits.min, limits.max)
    return clipped.to_type(x.dtype) if widened else clipped

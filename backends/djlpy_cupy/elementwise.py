"""CuPy's elementwise kernels, corrected where they depart from djlpy's rules."""

from typing import Any

import cupy
from cupyx.scipy import special

from djlpy.backend import Kernel, Kernels, Specialized, takes_out
from djlpy.dtypes import accumulator
from djlpy.ops.spec import Spec


def _truncated(a: Any, b: Any) -> tuple[Any, Any]:
    """C's exact remainder, and where its sign is not Python's."""
    rest = cupy.fmod(a, b)
    return rest, (rest != 0) & ((rest < 0) != (b < 0))


def _float_remainder(a: Any, b: Any) -> Any:
    rest, overshot = _truncated(a, b)
    return cupy.copysign(cupy.where(overshot, rest + b, rest), b)


def _float_floor_divide(a: Any, b: Any) -> Any:
    # CuPy floors the rounded quotient, so that 1.0 // 0.1 is 10.
    dtype, wide = a.dtype, accumulator(a.dtype)
    a, b = a.astype(wide, copy=False), b.astype(wide, copy=False)
    rest, overshot = _truncated(a, b)
    whole, quotient = cupy.rint((a - rest) / b) - overshot, a / b
    return cupy.where(b == 0, quotient, cupy.copysign(whole, quotient)).astype(dtype, copy=False)


def _by_kind(floats: Kernel, integers: Kernel) -> Specialized:
    return Specialized(lambda x, *_: integers if x.dtype.kind in "ui" else floats)


def _float_sign(x: Any) -> Any:
    # CuPy gives 0 for a real NaN, and NaN for a complex 0.
    return cupy.where(x == 0 if x.dtype.kind == "c" else cupy.isnan(x), x, cupy.sign(x))


# Smith's method, as in NumPy. CuPy's own makes NaN of a division by infinity.
_COMPLEX_DIVIDE = """
    bool flat = fabs(b.real()) >= fabs(b.imag());
    auto large = flat ? b.real() : b.imag(), small = flat ? b.imag() : b.real();
    auto p = flat ? a.real() : a.imag(), q = flat ? a.imag() : a.real();
    auto ratio = large == 0 ? 0 : small / large, divisor = large + small * ratio;
    quotient = T((p + q * ratio) / divisor, (flat ? q - p * ratio : p * ratio - q) / divisor);
"""


def _divide(a: Spec, b: Spec) -> Kernel:
    own: Kernel = cupy.divide
    if a.dtype.kind == "c":
        own = cupy.ElementwiseKernel("T a, T b", "T quotient", _COMPLEX_DIVIDE, "complex_divide")
    return own


def _relu(x: Spec) -> Kernel:
    # A host scalar travels with the launch, so it needs no memory on the device.
    zero = x.dtype.type(0)
    return takes_out(lambda x, out=None: cupy.maximum(x, zero, out=out))


KERNELS: Kernels = {
    "divide": Specialized(_divide),
    "floor_divide": _by_kind(_float_floor_divide, cupy.floor_divide),
    "relu": Specialized(_relu),
    "remainder": _by_kind(_float_remainder, cupy.remainder),
    "sigmoid": Specialized(lambda x: special.expit if x.dtype.itemsize > 2 else None),
    "sign": _by_kind(_float_sign, cupy.sign),
}

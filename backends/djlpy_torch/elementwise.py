"""Torch's elementwise kernels, corrected where they depart from djlpy's rules."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized, takes_out
from djlpy.ops.spec import Spec

_SAME_NAME = """
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor ceil copysign cos cosh digamma erf erfinv exp expm1 floor
    floor_divide hypot log log10 log1p log2 logaddexp maximum minimum nextafter sigmoid signbit sin
    sinh sqrt tan tanh trunc where xlogy
"""
_OTHER_NAME = {
    "bitwise_invert": "bitwise_not",
    "clip": "clamp",
    "conj": "conj_physical",
    "divide": "div",
    "equal": "eq",
    "gammaln": "lgamma",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "rint": "round",
    "subtract": "sub",
}
NATIVE: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **{name: getattr(torch, own) for name, own in _OTHER_NAME.items()},
}
"""Each of these takes `out=`."""


def _sign(x: Spec) -> Kernel:
    if x.dtype.kind == "f":
        # Torch's sign of NaN is 0. Clamping gives 0 for any other value, faster than `isnan`.
        return lambda x: x.sign().add_(x.clamp(0, 0))
    return torch.sgn


def _angle(x: Spec) -> Kernel:
    # Torch's angle of a real -0.0 is 0, but x + 1 / x has its sign and is never zero.
    if x.dtype.kind == "c":
        return torch.angle
    return lambda x: torch.addcdiv(x, x.new_ones(()), x).angle()


def _remainder(a: Spec, b: Spec) -> Kernel:
    if a.dtype.kind == "f":
        return lambda a, b: torch.remainder(a, b).copysign_(b)
    return torch.remainder


def choose_pow(a: Spec, b: Spec) -> Kernel:
    """Torch's power, for which a complex 0 ** 0 is NaN."""
    if a.dtype.kind == "c":
        return lambda a, b: torch.where(b == 0, 1, torch.pow(a, b))
    return torch.pow


def _real_only(kernel: Kernel) -> Specialized:
    return Specialized(lambda *specs: kernel if specs[0].dtype.kind == "f" else None)


@takes_out
def _square(x: Tensor, out: Any = None) -> Tensor:
    return torch.mul(x, x, out=out)


@takes_out
def _relu(x: Tensor, out: Any = None) -> Tensor:
    return torch.relu(x) if out is None else torch.clamp_min(x, 0, out=out)


_aten = torch.ops.aten

KERNELS: Kernels = {
    **NATIVE,
    "angle": Specialized(_angle),
    "complex": torch.complex,
    "imag": torch.imag,
    "isfinite": torch.isfinite,
    "isinf": torch.isinf,
    "isnan": torch.isnan,
    "pow": Specialized(choose_pow),
    "real": torch.real,
    "relu": _relu,
    "relu_gradient": lambda g, out: _aten.threshold_backward.default(g, out, 0),
    "remainder": Specialized(_remainder),
    "sigmoid_gradient": _aten.sigmoid_backward.default,
    "sign": Specialized(_sign),
    "square": _square,
    "tanh_gradient": _real_only(_aten.tanh_backward.default),
}

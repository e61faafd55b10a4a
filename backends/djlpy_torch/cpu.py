"""The kernels that only CPU tensors take."""

import math
import operator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized, takes_out
from djlpy.backend.protocol import bound
from djlpy.ops.spec import Spec
from djlpy_numpy.elementwise import logical_kernels
from djlpy_numpy.indexing import checked_indices, scatter
from djlpy_numpy.shapes import padding, progression
from djlpy_torch import (
    borrowed,
    elementwise,
    few_channels,
    positive_definite,
    sequences,
    small_layers,
    statistics,
)
from djlpy_torch.shapes import torch_dtype

_LARGE = 4096
"""Elements from which a second call, or reading a number, costs less than it saves."""


def _scatter_in_order(x: Tensor, values: Tensor, *args: Any) -> Tensor:
    # Torch's threads write repeated indices in any order.
    scatter(x.numpy(), values.numpy(), *[index.numpy() for index in args[:-1]], args[-1])
    return x


def _checked_indices(indices: Tensor, size: int) -> Tensor:
    host = indices.numpy()
    checked = checked_indices(host, size)
    return indices if checked is host else torch.as_tensor(checked, device="cpu")


def _clip(x: Spec, low: Spec, high: Spec) -> Kernel:
    if low.ndim or high.ndim:
        return torch.clamp
    # Two bounds are vectorised only as Python numbers, or as whole arrays.
    return takes_out(
        lambda x, low, high, out=None: torch.clamp(x, low.item(), high.item(), out=out)
    )


def _in_place_unless_complex(kernel: Kernel, plain: Kernel) -> Specialized:
    """A complex product or quotient rounds differently in place, so it is not offered `out=`."""
    return Specialized(lambda a, b: plain if a.dtype.kind == "c" else kernel)


def _pow(a: Spec, b: Spec) -> Kernel:
    if b.ndim or a.dtype.kind == "c":
        return elementwise.choose_pow(a, b)
    # Torch has fast paths only for an exponent that is a Python number.
    return lambda a, b: torch.pow(a, b.item())


def _may_have_nan(x: Tensor) -> bool:
    """A sum shows that there is none sooner than a search."""
    return math.isnan(x.sum().item())


def _gelu(x: Tensor) -> Any:
    out = torch.nn.functional.gelu(x)
    # oneDNN makes NaN of infinity.
    return torch.where(x.isposinf(), x, out) if _may_have_nan(out) else out


def _sign(x: Spec) -> Kernel | None:
    careful: Any = bound(elementwise.KERNELS["sign"], (x,))
    if x.dtype.kind != "f" or x.size < _LARGE:
        return careful  # type: ignore[no-any-return]
    return lambda x: careful(x) if _may_have_nan(x) else x.sign()


def _bound(general: Kernel, by_number: Kernel) -> Specialized:
    """`maximum` or `minimum`. Across gaps, it is vectorised only beside a Python number."""

    def choose(x: Spec, limit: Spec) -> Kernel:
        if limit.ndim or x.dtype.kind != "f" or x.size < _LARGE:
            return general
        return takes_out(lambda x, limit, out=None: by_number(x, limit.item(), out=out))

    return Specialized(choose)


def _running_mean(running: Spec, value: Spec, kept: float) -> Kernel | None:
    mean = takes_out(lambda running, value, out=None: torch.lerp(running, value, 1 - kept, out=out))
    return mean if running.dtype.kind == "f" else None


KERNELS: Kernels = {
    **positive_definite.KERNELS,
    **few_channels.KERNELS,
    **sequences.KERNELS,
    **small_layers.KERNELS,
    **borrowed.KERNELS,
    **statistics.KERNELS,
    **logical_kernels(torch),
    "checked_indices": _checked_indices,
    "clip": Specialized(_clip),
    "divide": _in_place_unless_complex(torch.div, operator.truediv),
    "gelu": _gelu,
    "maximum": _bound(torch.maximum, torch.clamp_min),
    "minimum": _bound(torch.minimum, torch.clamp_max),
    "multiply": _in_place_unless_complex(torch.mul, operator.mul),
    "pad": padding(Tensor.new_empty),
    "pow": Specialized(_pow),
    "progression": progression(
        partial(torch.arange, device="cpu"), lambda x, dtype: x.to(torch_dtype(dtype))
    ),
    "running_mean": Specialized(_running_mean),
    "scatter": _scatter_in_order,
    "sign": Specialized(_sign),
}

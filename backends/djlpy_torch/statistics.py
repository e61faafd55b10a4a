"""Where Torch's fused CPU kernels are slower than a few passes of its plain ones."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.reductions import count
from djlpy.ops.rules import counter, reduced_shape
from djlpy.ops.spec import Shape, Spec
from djlpy_torch import reductions
from djlpy_torch.shapes import torch_dtype

_VECTOR = 16
"""Along a last axis shorter than this, Torch's softmax takes ten times as long an element."""
_LONGEST_NORM = 1 << 14
"""Torch's norm, unlike its sum, does not add in pairs."""


def _has_short_rows(x: Spec, axis: int) -> bool:
    return axis == x.ndim - 1 > 0 and x.shape[axis] < _VECTOR and x.size >= 320


def _softmax(function: Callable[..., Tensor]) -> Specialized:
    def choose(x: Spec, axis: int) -> Kernel | None:
        if not _has_short_rows(x, axis):
            return lambda x: function(x, axis)
        return (lambda x: function(x.mT, -2).mT) if x.ndim == 2 and x.size < 1 << 15 else None

    return Specialized(choose)


def _softmax_gradient(function: Callable[..., Tensor]) -> Specialized:
    def choose(g: Spec, out: Spec, axis: int) -> Kernel | None:
        if _has_short_rows(g, axis) and g.size >= 1024:
            return None
        return lambda g, out: function(g, out, axis, g.dtype)

    return Specialized(choose)


def _if_tiny(kernel: Specialized) -> Specialized:
    """Torch's variance goes element by element, in double precision."""
    return Specialized(lambda x, *params: kernel.choose(x, *params) if x.size < 512 else None)


def _norm(x: Spec, axes: Shape, keepdims: bool) -> Kernel | None:
    if not axes:
        return None
    if x.dtype.kind == "c":
        return lambda x: torch.view_as_real(x).square().sum(axes, keepdims).sum(-1).sqrt_()
    length, shape = count(x.shape, axes), reduced_shape(x.shape, axes, keepdims)
    by_rows = axes == tuple(range(axes[0], x.ndim))
    cut = length - length % _LONGEST_NORM

    def norm(x: Tensor) -> Any:
        # Only along the innermost axis is Torch's own vectorised.
        if x.numel() >= 512 and not (by_rows and x.is_contiguous()):
            return x.square().sum(axes, keepdims).sqrt_()
        if length <= _LONGEST_NORM or not x.numel():
            return vector_norm(x, 2, axes, keepdims)
        rows = x.view(*shape, length)
        blocks = vector_norm(rows[..., :cut].view(*shape, -1, _LONGEST_NORM), 2, -1)
        return blocks.square_().sum(-1).add_(vector_norm(rows[..., cut:], 2, -1).square_()).sqrt_()

    return norm


def _count_nonzero(x: Spec, axes: Shape, keepdims: bool) -> Kernel | None:
    # A sum first copies the bools into the dtype that it adds in.
    length = count(x.shape, axes)
    narrow = torch.uint8 if length < 256 else torch_dtype(counter(length))
    if not axes or x.size < 1 << 15:
        return None
    return lambda x: x.view(torch.uint8).sum(axes, keepdims, dtype=narrow).long()


KERNELS: Kernels = {
    "count_nonzero": Specialized(_count_nonzero),
    "log_softmax": _softmax(torch.log_softmax),
    "log_softmax_gradient": _softmax_gradient(torch._log_softmax_backward_data),
    "norm": Specialized(_norm),
    "softmax": _softmax(torch.softmax),
    "softmax_gradient": _softmax_gradient(torch._softmax_backward_data),
    "std": _if_tiny(reductions.spread(torch.std)),
    "var": _if_tiny(reductions.spread(torch.var)),
}

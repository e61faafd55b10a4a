"""Torch's kernels that make, cast and rearrange."""

import operator

import torch

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.dtypes import DType
from djlpy.ops.spec import Shape, Spec


def torch_dtype(dtype: DType) -> torch.dtype:
    """Torch's dtype of the same name."""
    own: torch.dtype = getattr(torch, dtype.name)
    return own


def _astype(x: Spec, dtype: DType) -> Kernel:
    own = torch_dtype(dtype)
    return lambda x: x.to(dtype=own)


def _transpose(x: Spec, order: Shape) -> Kernel:
    swaps_last = order == (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)
    return operator.attrgetter("mT") if swaps_last else lambda x: torch.permute(x, order)


KERNELS: Kernels = {
    "arange": lambda zero, count: torch.arange(count, dtype=zero.dtype, device=zero.device),
    "astype": Specialized(_astype),
    "broadcast_to": torch.Tensor.expand,
    "concat": lambda *args: torch.cat(args[:-1], args[-1]),
    "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
    "diagonal": lambda x, offset: x.diagonal(offset, -2, -1),
    "flip": torch.flip,
    "frames": lambda x, size, hop: x.unfold(-1, size, hop),
    "full": lambda value, shape: value.new_empty(shape).fill_(value),
    "reshape": torch.reshape,
    "roll": lambda x, shifts, axes: x.roll(shifts, axes) if axes else x.clone(),
    "transpose": Specialized(_transpose),
    "triangle": lambda x, k, lower: x.tril(k) if lower else x.triu(k),
    "zeros": torch.Tensor.new_zeros,
}

"""Torch's indexing kernels."""

import operator
from typing import Any

import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.indexing import ALL, ARRAY, Key, filled
from djlpy.ops.spec import Spec


def _assign(x: Tensor, values: Tensor, key: Any) -> Tensor:
    x[key] = values
    return x


def _only_axis(key: Key, indices: tuple[Any, ...]) -> int | None:
    """The axis, if the key is one vector of indices and whole slices."""
    simple = len(indices) == 1 and indices[0].ndim == 1 and key.count(ALL) == len(key) - 1
    return key.index(ARRAY) if simple else None


def _gather(x: Tensor, *args: Any) -> Tensor:
    axis = _only_axis(args[-1], args[:-1])
    return x[filled(args[-1], args)] if axis is None else x.index_select(axis, args[0])


def _scatter_add(x: Tensor, values: Tensor, *args: Any) -> Tensor:
    key = args[-1]
    if (axis := _only_axis(key, args[:-1])) is not None:
        return x.index_add_(axis, args[0], values)
    part = x[tuple(ALL if item is ARRAY else item for item in key)]
    if part.is_contiguous():
        # CUDA steps by the stride of an axis of size 1, which can be anything.
        part = part.view(-1).view(part.shape)
    indices = filled(tuple(item if item is ARRAY else None for item in key), args)
    torch.ops.aten.index_put_.default(part, list(indices), values, True)
    return x


def _put_along_axis(x: Spec, indices: Spec, values: Spec, axis: int, add: bool) -> Kernel | None:
    # Only on the CPU does Torch write along the axis in order, so that the last repeat wins.
    if not add and x.backend.device.is_gpu:
        return None
    write: Kernel = Tensor.scatter_add_ if add else Tensor.scatter_
    return lambda x, indices, values: write(
        x.clone(memory_format=torch.contiguous_format), axis, indices, values
    )


KERNELS: Kernels = {
    "assign": _assign,
    "flatnonzero": lambda x: x.reshape(-1).nonzero().reshape(-1),
    "gather": _gather,
    "put_along_axis": Specialized(_put_along_axis),
    "scatter": lambda x, values, *args: _assign(x, values, filled(args[-1], args)),
    "scatter_add": _scatter_add,
    "slice": operator.getitem,
    "take_along_axis": lambda x, indices, axis: x.gather(axis, indices),
}

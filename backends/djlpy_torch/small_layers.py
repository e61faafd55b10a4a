"""Small layers and losses on the CPU. NumPy's calls start so soon that they repay the crossing."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.backend.protocol import bound
from djlpy.ops.spec import Spec
from djlpy_numpy.losses import checked_labels, softmax_cross_entropy
from djlpy_torch import layers, losses

_FEW_LOGITS = 1 << 14
_TINY, _ONE_THREAD = 1 << 13, 1 << 18
"""Multiplications. Above the second, OpenBLAS would start threads that compete with Torch's."""


def through_numpy(kernel: Any, params: int = 0) -> Kernel:
    """A NumPy kernel with several results, for tensors that this many parameters follow."""

    def bridged(*args: Any) -> list[Tensor]:
        count = len(args) - params
        results = kernel(*map(Tensor.numpy, args[:count]), *args[count:])
        return [torch.from_numpy(np.asarray(result)) for result in results]

    return bridged


def _is_small(x: Spec, weight: Spec, least: int) -> bool:
    are_matrices = x.ndim == 2 and min(*x.shape, *weight.shape) > 1 and x.dtype.char in "fd"
    return are_matrices and least <= x.size * weight.shape[0] <= _ONE_THREAD


def _linear(x: Spec, weight: Spec, *bias: Spec) -> Kernel | None:
    def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        out = x.numpy().dot(weight.numpy().T)
        return torch.from_numpy(np.add(out, bias.numpy(), out))

    small = bias and _is_small(x, weight, _TINY)
    return linear if small else bound(layers.KERNELS["linear"], (x, weight, *bias))


def _linear_gradients(g: Spec, x: Spec, weight: Spec, needed: tuple[bool, ...]) -> Kernel | None:
    if needed[1:] != (True, True) or not _is_small(x, weight, 0):
        return None
    ones = np.ones(g.shape[0], g.dtype)
    if needed[0]:
        return through_numpy(lambda g, x, weight: (g.dot(weight), g.T.dot(x), ones.dot(g)))
    return through_numpy(lambda g, x, _: (g.T.dot(x), ones.dot(g)))


def _checked_labels(labels: Spec, classes: int) -> Kernel | None:
    check: Any = checked_labels(labels, classes)

    def kernel(labels: Tensor) -> Tensor:
        check(labels.numpy())
        return labels

    return kernel if check else None


def _softmax_cross_entropy(logits: Spec, labels: Spec, mean: bool, learns: bool) -> Kernel:
    if logits.size <= _FEW_LOGITS:
        return through_numpy(softmax_cross_entropy(logits, labels, mean, learns))
    # Rows shorter than the processor's vectors are several times slower than columns.
    return losses.choose_softmax_cross_entropy(logits, labels, mean, learns, logits.shape[1] < 16)


KERNELS: Kernels = {
    "checked_labels": Specialized(_checked_labels),
    "linear": Specialized(_linear),
    "linear_gradients": Specialized(_linear_gradients),
    "softmax_cross_entropy": Specialized(_softmax_cross_entropy),
}

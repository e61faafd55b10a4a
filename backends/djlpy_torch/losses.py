"""Torch's loss kernels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.spec import Spec
from djlpy_numpy.losses import checked_labels, softmax_cross_entropy

_FEW_LOGITS = 1 << 14
"""Up to here NumPy's calls are so much quicker that they are worth the crossing."""


def _checked_labels(labels: Spec, classes: int) -> Kernel | None:
    check = None if labels.backend.device.is_gpu else checked_labels(labels, classes)
    if check is None:
        return None

    def kernel(labels: Tensor) -> Tensor:
        check(labels.numpy())
        return labels

    return kernel


def _through_numpy(theirs: Kernel) -> Kernel:
    def kernel(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        losses, derivative = theirs(logits.numpy(), labels.numpy())
        return torch.from_numpy(np.asarray(losses)), torch.from_numpy(derivative)

    return kernel


def _softmax_cross_entropy(logits: Spec, labels: Spec, mean: bool) -> Kernel:
    is_gpu = logits.backend.device.is_gpu
    if logits.size <= _FEW_LOGITS and not is_gpu:
        return _through_numpy(softmax_cross_entropy(logits, labels, mean))
    # Rows shorter than the processor's vectors are several times slower than columns.
    transposed = logits.shape[1] < 16 and not is_gpu
    reduction = "mean" if mean else "none"

    def kernel(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        logs = logits.t().log_softmax(0).t() if transposed else logits.log_softmax(1)
        losses = nll_loss(logs, labels, reduction=reduction)
        return losses, logs.exp_().scatter_(1, labels.unsqueeze(1), -1.0, reduce="add")

    return kernel


KERNELS: Kernels = {
    "checked_labels": Specialized(_checked_labels),
    "softmax_cross_entropy": Specialized(_softmax_cross_entropy),
}

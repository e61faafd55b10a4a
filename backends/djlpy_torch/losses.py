"""Torch's loss kernels."""

from torch import Tensor
from torch.nn.functional import nll_loss

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.spec import Spec


def choose_softmax_cross_entropy(
    logits: Spec, labels: Spec, mean: bool, learns: bool, transposed: bool = False
) -> Kernel:
    """The losses and their derivative, which are computed down columns if `transposed`."""
    reduction = "mean" if mean else "none"

    def kernel(logits: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        logs = logits.t().log_softmax(0).t() if transposed else logits.log_softmax(1)
        losses = nll_loss(logs, labels, reduction=reduction)
        if not learns:
            return (losses,)
        return losses, logs.exp_().scatter_(1, labels.unsqueeze(1), -1.0, reduce="add")

    return kernel


KERNELS: Kernels = {"softmax_cross_entropy": Specialized(choose_softmax_cross_entropy)}

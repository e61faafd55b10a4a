"""Loss kernels that are tuned for NumPy on the CPU."""

from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.errors import DataError
from djlpy.ops.losses import bad_label
from djlpy.ops.spec import Spec
from djlpy_numpy.reductions import choose_squares, choose_sum

_HUGE = 1e12
"""A total of exponentials, above which their arguments are too large to be exact."""
_LONGEST_DOT = 1 << 16
"""BLAS does not add in pairs, so a longer sum would lose precision."""


def checked_labels(labels: Spec, classes: int) -> Kernel | None:
    """One pass finds both negative and large labels, since unsigned they are all large."""

    def check(labels: Any) -> Any:
        unsigned = labels.view(np.uint64)
        if unsigned.item(unsigned.argmax()) >= classes:
            raise DataError(bad_label(classes))
        return labels

    return check if labels.dtype.kind == "i" and labels.size and labels.ndim else None


def softmax_cross_entropy(logits: Spec, labels: Spec, mean: bool, learns: bool) -> Kernel:
    """Each row is shifted by its label's logit, which spares the slow search for its largest.

    Its exponentials then add up to at least 1. Only a huge total calls for the largest after all.
    """
    (rows, classes), dtype = logits.shape, logits.dtype
    starts, one, count = np.arange(rows) * classes, np.ones((), dtype), dtype.type(rows)
    add_rows = choose_sum(logits, (1,), False)
    add = choose_sum(Spec(logits.backend, dtype, (rows,)), (0,), False)

    def exponentials(logits: Any, shifts: Any) -> tuple[Any, Any]:
        z = np.subtract(logits, shifts[:, None], order="C")
        return np.exp(z, z), add_rows(z)

    def kernel(logits: Any, labels: Any) -> tuple[Any, ...]:
        places = labels + starts
        picked = logits.take(places)
        z, totals = exponentials(logits, picked)
        if not rows or totals.item(totals.argmax()) < _HUGE:
            losses = np.log(totals)
        else:
            z, totals = exponentials(logits, largest := logits.max(1))
            losses = np.log(totals) + (largest - picked)
        losses = add(losses) / count if mean else losses
        if not learns:
            return (losses,)
        z /= totals[:, None]
        z.ravel()[places] -= one
        return losses, z

    return kernel


def _sum_of_squares(x: Spec, scale: float) -> Kernel:
    factor, vdot = x.dtype.type(scale), np.vdot
    if x.size <= _LONGEST_DOT:
        return lambda x: vdot(x, x) * factor
    squares = choose_squares(x, tuple(range(x.ndim)), False)
    return lambda x: squares(x) * factor


KERNELS: Kernels = {
    "checked_labels": Specialized(checked_labels),
    "softmax_cross_entropy": Specialized(softmax_cross_entropy),
    "sum_of_squares": Specialized(_sum_of_squares),
}

"""The losses that are worth one op each, and the check of class labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import accumulator, inexact, int64
from djlpy.errors import DataError, ShapeError
from djlpy.ops.activations import SOFTPLUS
from djlpy.ops.checks import require
from djlpy.ops.layers import real_decision
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.rules import ORDERED, of_kind
from djlpy.ops.samples import from_scipy, sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def bad_label(classes: int) -> str:
    """The message for labels that are not all class numbers."""
    return (
        f"a label is not a whole number from 0 to {classes - 1}, as it must be for predictions "
        f"of {classes} classes"
    )


def _labels_rule(labels: Spec, classes: int) -> Decision:
    dtype = labels.dtype if of_kind(labels.dtype, ORDERED).kind == "f" else int64
    return Decision(Result(int64, labels.shape), (classes,), [dtype])


def _checked_labels(labels: NDArray, classes: int) -> NDArray:
    # Clipping keeps a GPU inside its buffers until a deferred check is read.
    numbers = labels.to_type(int64).clip(0, classes - 1)
    require(numbers == labels, DataError, bad_label(classes))
    return numbers


CHECKED_LABELS = Op(
    "checked_labels",
    1,
    _labels_rule,
    portable=_checked_labels,
    memory="view",
    effect=True,
    check=True,
)
"""Labels as int64, or an error unless each is the number of one of this many classes."""


def _cross_entropy_rule(logits: Spec, labels: Spec, mean: bool, learns: bool) -> Decision:
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise ShapeError("expected a row of logits for each label")
    dtype = inexact(of_kind(logits.dtype, ORDERED))
    results = [Result(dtype, () if mean else labels.shape), Result(dtype, logits.shape)]
    return Decision(results[: 1 + learns], (mean, learns), [accumulator(dtype), int64])


def _cross_entropy(logits: NDArray, labels: NDArray, mean: bool, learns: bool) -> list[NDArray]:
    hot = labels.expand_dims(1) == labels.manager.arange(logits.shape[1], dtype=int64)
    logs = logits.log_softmax(1)
    picked = hot.where(logs, 0)
    losses = picked.sum() / -len(labels) if mean else -picked.sum(1)
    return [losses, logs.exp() - hot] if learns else [losses]


def _cross_entropy_gradient(
    needed: Sequence[bool], g: tuple[NDArray, None], out: tuple[NDArray, NDArray], *args: Any
) -> list[NDArray | None]:
    mean, derivative = args[-2], out[1]
    return [derivative * (g[0] / len(derivative) if mean else g[0].expand_dims(1)), None]


SOFTMAX_CROSS_ENTROPY = Op(
    "softmax_cross_entropy",
    2,
    _cross_entropy_rule,
    _cross_entropy_gradient,
    saves="result",
    portable=_cross_entropy,
)
"""The rows' losses or their mean and, if it `learns`, each row's derivative in the same pass."""


def softmax_cross_entropy(logits: NDArray, labels: NDArray, mean: bool = False) -> NDArray:
    """Minus the log-probability that each row of `logits` gives its label."""
    checked, learns = CHECKED_LABELS(labels, logits.shape[-1]), logits._node is not None
    return SOFTMAX_CROSS_ENTROPY.many(logits, checked, mean, learns)[0]


def _picked_logs(logits: Any, labels: Any) -> Any:
    logs = from_scipy("special", "log_softmax", axis=1)(logits)
    return -logs[np.arange(len(labels)), labels]


sample(
    "softmax cross-entropy",
    softmax_cross_entropy,
    "mn",
    "m:index",
    reference=_picked_logs,
    kinds="f",
)
sample(
    "mean softmax cross-entropy",
    lambda logits, labels: softmax_cross_entropy(logits, labels, mean=True),
    "mn",
    "m:index",
    reference=lambda logits, labels: _picked_logs(logits, labels).mean(),
    kinds="f",
)


def _sigmoid_cross_entropy(logits: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    return SOFTPLUS(logits).subi(logits * labels).mean(), logits.sigmoid().subi(labels)


SIGMOID_CROSS_ENTROPY = Op(
    "sigmoid_cross_entropy",
    2,
    lambda logits, labels: real_decision((logits, labels), [(), logits.shape]),
    each(
        lambda g, out, logits, labels: out[1] * (g[0] / logits.size),
        lambda g, out, logits, labels: logits * (g[0] / -logits.size),
    ),
    saves="both",
    portable=_sigmoid_cross_entropy,
)
"""The mean loss of logits and probabilities of one shape, and each element's derivative."""
sample(
    "sigmoid cross-entropy",
    lambda logits, labels: SIGMOID_CROSS_ENTROPY.many(logits, labels)[0],
    "mn",
    "mn:unit",
    reference=lambda logits, labels: (np.logaddexp(logits, 0) - logits * labels).mean(),
    kinds="f",
)


def _possible(logs: NDArray, chances: NDArray) -> NDArray:
    """A class with no chance adds nothing, even if its logarithm is minus infinity."""
    return (chances != 0).where(logs, 0)


CROSS_ENTROPY = Op(
    "cross_entropy",
    2,
    lambda logs, chances: real_decision((logs, chances), logs.shape[:-1]),
    each(
        lambda g, out, logs, chances: chances * -g.expand_dims(-1),
        lambda g, out, logs, chances: _possible(logs, chances) * -g.expand_dims(-1),
    ),
    saves="operands",
    portable=lambda logs, chances: -_possible(logs, chances).muli(chances).sum(-1),
)
"""The loss of each row of log-probabilities, whose label is a row of probabilities."""
sample(
    "cross-entropy",
    CROSS_ENTROPY,
    "mn",
    "mn:positive",
    reference=lambda logs, chances: -(logs * chances).sum(-1),
    kinds="f",
)


SUM_OF_SQUARES = Op(
    "sum_of_squares",
    1,
    lambda x, scale: real_decision((x,), (), scale),
    each(lambda g, out, x, scale: x * (g * (2 * scale))),
    saves="operands",
    portable=lambda x, scale: x.square().sum() * scale,
)
"""The sum of the squares of all elements, times a number."""
sample(
    "sum of squares",
    lambda x: SUM_OF_SQUARES(x, 0.5),
    "mn",
    reference=lambda x: (x * x).sum() / 2,
    kinds="f",
)

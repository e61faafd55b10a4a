"""Losses. Each takes the labels first, and gives the mean over the batch times its `weight`."""

from collections.abc import Sequence
from typing import Any

from djlpy.errors import DataError, ShapeError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.recipes import composite
from djlpy.ops.checks import require
from djlpy.ops.losses import (
    CHECKED_LABELS,
    CROSS_ENTROPY,
    SIGMOID_CROSS_ENTROPY,
    SUM_OF_SQUARES,
    softmax_cross_entropy,
)
from djlpy.training.evaluator import Evaluator

_TINY = 1e-12


class Loss(Evaluator):
    """What training makes small. To write one, define `evaluate`."""

    higher_is_better = False
    weight = 1.0

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = weight

    def _mean(self, losses: NDArray) -> NDArray:
        return self._weighted(losses.mean())

    def _weighted(self, loss: NDArray) -> NDArray:
        return loss if self.weight == 1 else loss * self.weight

    def _check_probabilities(self, values: NDArray, what: str) -> None:
        message = f"{type(self).__name__} expected {what} from 0 to 1, but one is outside"
        require(composite(_are_probabilities, (values.stop_gradient(),)), DataError, message)


def _are_probabilities(values: NDArray) -> NDArray:
    """NaN passes, so that a trainer can report the loss and name its batch."""
    return ~((values < 0) | (values > 1)).any()


class L1Loss(Loss):
    """The absolute error."""

    compilable = True

    def evaluate(self, labels: Any, predictions: Any) -> NDArray:
        labels, predictions = self._paired(labels, predictions)
        return self._mean((predictions - labels).abs())


class L2Loss(Loss):
    """The squared error. The default weight halves it, as in DJL."""

    compilable = True

    def __init__(self, weight: float = 0.5) -> None:
        super().__init__(weight)

    def evaluate(self, labels: Any, predictions: Any) -> NDArray:
        labels, predictions = self._paired(labels, predictions)
        return SUM_OF_SQUARES(predictions - labels, self.weight / max(labels.size, 1))


class HingeLoss(Loss):
    """`max(0, margin - label * prediction)`, for labels of -1 and 1."""

    compilable = True

    def __init__(self, margin: float = 1.0, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.margin = margin

    def evaluate(self, labels: Any, predictions: Any) -> NDArray:
        labels, predictions = self._paired(labels, predictions)
        require(labels.abs() == 1, DataError, "HingeLoss expected each label to be -1 or 1")
        return self._mean((self.margin - predictions * labels).relu())


class SigmoidBinaryCrossEntropyLoss(Loss):
    """Cross-entropy for labels from 0 to 1. With `from_sigmoid`, predictions are probabilities."""

    compilable = True

    def __init__(self, weight: float = 1.0, *, from_sigmoid: bool = False) -> None:
        super().__init__(weight)
        self.from_sigmoid = from_sigmoid

    def evaluate(self, labels: Any, predictions: Any) -> NDArray:
        y, x = self._paired(labels, predictions)
        self._check_probabilities(y, "labels")
        if not self.from_sigmoid:
            return self._weighted(SIGMOID_CROSS_ENTROPY.many(x, y)[0])
        self._check_probabilities(x, "predictions")
        return self._mean(-(x + _TINY).log() * y - (1 - x + _TINY).log() * (1 - y))


class SoftmaxCrossEntropyLoss(Loss):
    """Cross-entropy of logits and class numbers.

    With `sparse_label=False` the labels are probabilities of the predictions' shape. With
    `from_logit=False` the predictions are log-probabilities.
    """

    compilable = True

    def __init__(
        self,
        weight: float = 1.0,
        *,
        class_axis: int = -1,
        sparse_label: bool = True,
        from_logit: bool = True,
    ) -> None:
        super().__init__(weight)
        self.class_axis, self.sparse_label, self.from_logit = class_axis, sparse_label, from_logit

    def evaluate(self, labels: Any, predictions: Any) -> NDArray:
        if self.sparse_label and self.from_logit:
            labels, logits = self._by_class(labels, predictions, self.class_axis)
            return self._weighted(softmax_cross_entropy(logits, labels, mean=True))
        return self._mean(self._losses(labels, predictions))

    def _losses(self, labels: Any, predictions: Any) -> NDArray:
        """One loss for each row of scores."""
        if self.sparse_label:
            labels, scores = self._by_class(labels, predictions, self.class_axis)
            if self.from_logit:
                return softmax_cross_entropy(scores, labels)
            return -scores.gather(CHECKED_LABELS(labels, scores.shape[1]).expand_dims(1), 1)
        chances, scores = (
            self._scores(array, self.class_axis) for array in self._paired(labels, predictions)
        )
        self._check_probabilities(chances, "labels")
        return CROSS_ENTROPY(scores.log_softmax(-1) if self.from_logit else scores, chances)


class MaskedSoftmaxCrossEntropyLoss(SoftmaxCrossEntropyLoss):
    """Cross-entropy of padded sequences. The labels are `(tokens, lengths)`.

    Steps from a sequence's length on count as 0 in the mean over all steps, as in DJL.
    """

    compilable = True

    def evaluate(self, labels: Any, predictions: Any) -> NDArray:
        shape = self._scores(predictions, self.class_axis).shape
        if not isinstance(labels, Sequence) or len(labels) != 2 or len(shape) != 3:
            raise ShapeError(
                f"{type(self).__name__} expected the labels (tokens, lengths) and predictions of "
                f"shape (sequences, steps, classes), received predictions of shape {shape}"
            )
        tokens, lengths = (self._one(array, "labels") for array in labels)
        lengths = self._shaped(lengths, shape[:1], predictions).expand_dims(1)
        message = f"{type(self).__name__} expected each length to be from 0 to {shape[1]}"
        require((lengths >= 0) & (lengths <= shape[1]), DataError, message)
        valid = lengths > lengths.manager.arange(shape[1])
        if self.sparse_label:
            # Padding may be any number, such as -1.
            tokens = valid.where(self._shaped(tokens, shape[:2], predictions), 0)
        return self._mean(valid.where(self._losses(tokens, predictions).reshape(shape[:2]), 0))

"""Lift rows onto a sphere on which each class lies near a subspace."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.ops.linalg import finite
from djlpy.ops.positive_definite import INVERSE_CHOLESKY
from djlpy.tabular.metric import Metric, squared_distances

# Taking out all of the mean would make two opposite classes share one line.
_CENTRING = 0.9
_BLOCK = 1 << 21


@dataclass(frozen=True)
class Lifting:
    """Nyström features of the kernel 1 / (1 + (distance / bandwidth)²), of unit length."""

    metric: Metric
    landmarks: NDArray
    """Training rows under the metric. There is one feature for each."""
    whitening: NDArray
    centre: NDArray

    @classmethod
    def build(cls, metric: Metric, landmarks: NDArray, bandwidth: float) -> Self:
        """Make the lifting that is exact for the rows `landmarks`."""
        metric = Metric(metric.weights / bandwidth, metric.axes, metric.gains, metric.rest)
        landmarks = metric(landmarks)
        identity = landmarks.manager.eye(len(landmarks), dtype=landmarks.dtype)
        jitter = float(np.finfo(landmarks.dtype).eps) ** 0.4
        kernel = _kernel(landmarks, landmarks).addi(identity.muli(jitter))
        whitening, logdet = INVERSE_CHOLESKY.many(kernel)
        finite(logdet, "lifting", "the kernel cannot be factored; use dtype='float64'")
        return cls(metric, landmarks, whitening.T, whitening @ kernel.mean(0) * _CENTRING)

    def __call__(self, x: NDArray) -> NDArray:
        rows = _BLOCK // max(self.landmarks.shape) + 1
        if len(x) <= rows:
            return self._lift(x)
        lifted = x.manager.zeros((len(x), len(self.centre)), x.dtype)
        for start in range(0, len(x), rows):
            lifted[start : start + rows] = self._lift(x[start : start + rows])
        return lifted

    def _lift(self, x: NDArray) -> NDArray:
        features = (_kernel(self.metric(x), self.landmarks) @ self.whitening).subi(self.centre)
        return features.divi(features.norm(axis=1, keepdims=True))


def _kernel(a: NDArray, b: NDArray) -> NDArray:
    return 1 / squared_distances(a, b).addi(1)

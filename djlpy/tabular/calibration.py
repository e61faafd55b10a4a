"""Choose the λ and the class offsets that make ReduNet's memberships probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from djlpy.tabular.columns import Floats, Integers

# λ is fitted in units of the lengths' spread. These weak priors decide only where rows are few.
_PRIOR_SLOPE = 2.0
_SLOPE_PRECISION = 0.02
_OFFSET_PRECISION = 1.0
_USUAL_SPREAD = 0.1
# A search finds about this much log-likelihood in pure noise, so a fit that gains little more is
# drawn back towards the priors.
_CHANCE_EVIDENCE = 2.0


@dataclass(frozen=True)
class Calibration:
    """The membership softmax(−λ‖C_j z‖ + offset_j)."""

    lmbda: float
    offsets: Floats

    @classmethod
    def fit(cls, lengths: Floats, labels: Integers, priors: Floats) -> Self:
        """Maximise the likelihood of held-out rows, given their lengths ‖C_j z‖."""
        if len(np.unique(labels)) < 2:
            return cls(_PRIOR_SLOPE / _USUAL_SPREAD, np.log(priors))
        scores = lengths.mean(axis=1, keepdims=True) - lengths
        spread = max(float(scores.std()), 1e-6)
        likelihood = _Likelihood(scores / spread, labels, priors)
        point, blind = likelihood.maximum(), np.r_[0, np.log(priors)]
        evidence = max(likelihood.at(point)[0] - likelihood.at(blind)[0], 0.1)
        point = blind + (point - blind) * evidence / (evidence + _CHANCE_EVIDENCE)
        return cls(max(float(point[0]), 0.01) / spread, point[1:])

    def __call__(self, lengths: Floats) -> Floats:
        return np.exp(_log_softmax(self.offsets - self.lmbda * lengths))


def _log_softmax(logits: Floats) -> Floats:
    logits = logits - logits.max(axis=1, keepdims=True)
    normalised: Floats = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return normalised


class _Likelihood:
    """The penalised log-likelihood, a concave function of (slope, *offsets)."""

    def __init__(self, scores: Floats, labels: Integers, priors: Floats) -> None:
        # As in Platt scaling, m rows without a mistake show an error rate near 1 / m, not 0.
        doubt = 0.5 / (len(labels) + 2)
        self._targets = (labels[:, None] == np.arange(len(priors))) * (1 - doubt) + doubt * priors
        self._scores = scores
        self._start = np.r_[_PRIOR_SLOPE, np.log(priors)]
        self._precisions = np.r_[_SLOPE_PRECISION, np.full(len(priors), _OFFSET_PRECISION)]

    def maximum(self) -> Floats:
        """Find it by Newton's method, halving a step that overshoots."""
        point: Floats = self._start
        value, probabilities = self.at(point)
        step = self._newton_step(point, probabilities)
        for _ in range(200):
            if np.abs(step).max() < 1e-5:
                break
            new_value, probabilities = self.at(point + step)
            if new_value < value:
                step = step / 2
            else:
                point, value = point + step, new_value
                step = self._newton_step(point, probabilities)
        return point + step

    def at(self, point: Floats) -> tuple[float, Floats]:
        """Its value, and each row's probabilities."""
        logs = _log_softmax(self._scores * point[0] + point[1:])
        penalty = self._precisions @ (point - self._start) ** 2 / 2
        return float((self._targets * logs).sum() - penalty), np.exp(logs)

    def _newton_step(self, point: Floats, p: Floats) -> Floats:
        errors = self._targets - p
        gradient = np.r_[(errors * self._scores).sum(), errors.sum(axis=0)]
        centred = self._scores - (p * self._scores).sum(axis=1, keepdims=True)
        curvature = np.diag(self._precisions + np.r_[(p * centred**2).sum(), p.sum(axis=0)])
        curvature[0, 1:] = curvature[1:, 0] = (p * centred).sum(axis=0)
        curvature[1:, 1:] -= p.T @ p
        return np.linalg.solve(curvature, gradient - self._precisions * (point - self._start))

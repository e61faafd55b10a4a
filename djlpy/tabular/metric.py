"""Learn which coordinates, and which combinations of them, tell the classes apart.

A kernel regression of the labels serves as a probe: it sets the distance and is then dropped.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.tabular.columns import Integers

_PROBE_RIDGE = 0.1
_MOST_AXES = 64
_MOST_SLOPES = 1200
_TINY = 1e-12


def squared_distances(a: NDArray, b: NDArray) -> NDArray:
    """From each row of `a` to each row of `b`."""
    products = a @ (b * -2).T
    return products.addi(a.square().sum(1, keepdims=True)).addi(b.square().sum(1)).maximum(0)


@dataclass(frozen=True)
class Metric:
    """A linear map: weigh the coordinates, then stretch along a few axes."""

    weights: NDArray
    axes: NDArray
    """Orthonormal columns."""
    gains: NDArray
    """The factor for each axis."""
    rest: NDArray
    """The factor for every other direction."""

    def __call__(self, x: NDArray) -> NDArray:
        x = x * self.weights
        return ((x @ self.axes * (self.gains - self.rest)) @ self.axes.T).addi(x * self.rest)


class MetricLearner:
    """Gives ever more selective metrics. Under each, rows are a mean squared distance 1 apart."""

    def __init__(self, x: NDArray, labels: Integers, seed: int) -> None:
        targets = labels[:, None] == np.array(list(dict.fromkeys(labels.tolist())))
        self._x, self._seed = x, seed
        self._targets = x.manager.create((targets - targets.mean(axis=0)).astype(x.dtype))
        self._probes = [self._probe(x.manager.ones((x.shape[1],), x.dtype))]

    def metric(self, rounds: int, stretch: float) -> Metric:
        """Weigh the coordinates so many times, then stretch each axis by a power of its slopes."""
        while len(self._probes) <= rounds:
            self._probes.append(self._probe(self._probes[-1].better_weights()))
        weights, (axes, shares, rest) = self._probes[rounds].weights, self._probes[rounds].axes
        gains, rest = shares**stretch, rest**stretch
        spread = _spread(Metric(weights, axes, gains, rest)(self._x))
        return Metric(weights / spread, axes, gains, rest)

    def _probe(self, weights: NDArray) -> "_Probe":
        weights = weights / _spread(self._x * weights)
        return _Probe(weights, self._x * weights, self._targets, self._seed)


def _spread(x: NDArray) -> float:
    """The root of the mean squared distance between rows, or 1 if they are all the same."""
    spread = float(2 * x.var(0).sum().item()) ** 0.5
    return spread if spread > 1e-6 else 1.0


class _Probe:
    """Ridge regression with the kernel exp(−distance)."""

    def __init__(self, weights: NDArray, x: NDArray, targets: NDArray, seed: int) -> None:
        self.weights, self._x, self._targets, self._seed = weights, x, targets, seed
        squared = squared_distances(x, x)
        distances = squared.sqrt()
        kernel = (-distances).exp()
        # Minus the kernel's derivative over the distance, smoothed at 0, where it has none.
        self._steepness = distances.muli(kernel).divi(squared.addi(1e-4))
        diagonal = x.manager.arange(len(x))
        kernel[diagonal, diagonal] = 1 + _PROBE_RIDGE
        self._inverse = kernel.inverse_positive_definite()[0]

    @cached_property
    def _coefficients(self) -> NDArray:
        return self._inverse @ self._targets

    def better_weights(self) -> NDArray:
        """One fixed-point step on the evidence: what a coordinate explains over what it costs."""
        a = self._coefficients
        variance = (a * self._targets).sum() / len(a) + _TINY
        explained, cost = self._sensitivity(a @ a.T) / variance, self._sensitivity(self._inverse)
        floor = cost.abs().mean() * 1e-4 + _TINY
        return self.weights * ((explained + floor) / (cost.maximum(0) + floor)).clip(0.1, 10).sqrt()

    def _sensitivity(self, pairs: NDArray) -> NDArray:
        """How the sum of `pairs` times the kernel changes with each coordinate's weight."""
        pairs, x = pairs * self._steepness, self._x
        return (pairs @ x * x).sum(0) - pairs.sum(1) @ x.square()

    @cached_property
    def axes(self) -> tuple[NDArray, NDArray, NDArray]:
        """The steepest axes, each one's share of the squared slopes, and any other direction's."""
        slopes, rng = self._slopes(), np.random.default_rng(self._seed)
        count = min(_MOST_AXES, *slopes.shape)
        sketch = slopes.manager.create(rng.standard_normal((len(slopes), count)), slopes.dtype)
        basis = (slopes.T @ (slopes @ (slopes.T @ sketch))).qr()[0]
        energies, rotation = (slopes @ basis).gram().eigh()
        shares = energies / (slopes.square().sum() + _TINY)
        rest = ((1 - shares.sum()) / max(slopes.shape[1] - count, 1)).maximum(1e-5)
        return basis @ rotation, shares.maximum(rest), rest

    def _slopes(self) -> NDArray:
        """The gradient of each class's fitted value at some of the rows, one to a row."""
        a = self._coefficients.T
        # With two classes the second gradient is minus the first.
        a = a[:1] if len(a) == 2 else a
        rows = min(max(1, _MOST_SLOPES // len(a)), len(self._x))
        pulls, own = self._steepness[:rows] * a.expand_dims(1), a.manager.arange(rows)
        pulls[:, own, own] = pulls[:, own, own] - pulls.sum(2)
        return pulls.reshape(-1, len(self._x)) @ self._x

"""Cheap lower bounds on ‖C_j z‖, which prove most memberships negligible when λ is large."""

from functools import lru_cache

import numpy as np

from djlpy.dtypes import float64, promote
from djlpy.ndarray.array import NDArray
from djlpy.ops.op import adjoint
from djlpy.ops.positive_definite import INVERSE_CHOLESKY
from djlpy.redunet.forms import LowRank
from djlpy.redunet.operators import Operators
from djlpy.redunet.rows import Rows
from djlpy.redunet.spectrum import concatenated, length, product, stacked
from djlpy.redunet.step import Floors, negligible_gap

_LEAST_CLASSES = 3
_LEAST_ELEMENTS = 100_000
_LEAST_ON_GPU = 10_000_000
_MANY_CLASSES = 8
_MANY_ELEMENTS = 300_000
_LEAST_CHANNELS = 96
_LEAST_ROWS = 1000
_CHANNELS_PER_PROBE = 12
_MOST_PROBES = 64
_SAMPLED_ROWS = 512
_SAMPLED_BLOCKS = 8
_RIDGE = 1e-12


def floors_for(operators: Operators, rows: Rows) -> Floors | None:
    """The bound that suits these operators and rows, or None if screening would not pay."""
    recipe, count = operators.recipe, sum(rows.sizes)
    elements = count * recipe.channels * len(recipe.multiplicities)
    is_soft = negligible_gap(recipe, rows.dtype) > recipe.scales[1:].max() / 2
    least = _LEAST_ON_GPU if rows.manager.device.is_gpu else _LEAST_ELEMENTS
    if is_soft or len(recipe.counts) < _LEAST_CLASSES or elements < least:
        return None
    width = min(_MOST_PROBES, recipe.channels // _CHANNELS_PER_PROBE)
    can_probe = recipe.channels >= _LEAST_CHANNELS and count >= _LEAST_ROWS
    factors = [c for c in operators.compressions if isinstance(c, LowRank)]
    is_thin = not can_probe or np.mean(recipe.counts) <= 2 * width
    if is_thin and len(factors) == len(recipe.counts):
        return lambda z: stacked([factor.floor(z) for factor in factors])
    if can_probe:
        return _probed(operators, _sample(rows), width)
    # The samples of a signal are scattered over its frequencies, and slow to pick.
    if recipe.signal or len(recipe.counts) < _MANY_CLASSES or elements < _MANY_ELEMENTS:
        return None
    # The lengths themselves: one product more costs less than keeping and weighting them all.
    return lambda z: stacked([length(c(z)) for c in operators.compressions])


def _probed(operators: Operators, sample: NDArray, width: int) -> Floors:
    """‖z C_j Q‖ ≤ ‖z C_j‖ for any Q of norm 1, closely if Q spans where z C_j tends to lie."""
    mixture = sample.manager.create(_mixture(width, sample.shape[1]), sample.dtype)
    typical = ((mixture @ sample) @ adjoint(sample)) @ sample
    bases = _orthonormal(stacked([adjoint(c(typical)) for c in operators.compressions]))
    probes = [c.times_columns(bases[j]) for j, c in enumerate(operators.compressions)]
    joined = concatenated(probes, 2)
    return lambda z: product(z, joined).reshape(*z.shape[:2], -1, width).norm(axis=(0, 3)).mT


@lru_cache(maxsize=4)
def _mixture(rows: int, columns: int) -> np.ndarray:
    # A generator of its own leaves the user's random stream alone.
    return np.random.default_rng(0).standard_normal((rows, columns), np.float32)


def _orthonormal(columns: NDArray) -> NDArray:
    """QR's Q, but short along what the columns hardly span. A GPU does QR a matrix at a time."""
    wide = columns.to_type(promote(columns.dtype, float64))
    lengths = wide.norm(axis=(-2, -1), keepdims=True)
    wide = wide / (lengths > 0).where(lengths, 1)
    ridge = wide.manager.eye(wide.shape[-1], dtype=wide.dtype) * _RIDGE
    whitening = INVERSE_CHOLESKY.many(wide.gram() + ridge)[0]
    return (wide @ adjoint(whitening)).to_type(columns.dtype)


def _sample(rows: Rows) -> NDArray:
    """Rows spread evenly over the blocks."""
    chosen = range(0, len(rows), -(-len(rows) // _SAMPLED_BLOCKS))
    stride = max(1, sum(rows.sizes[i] for i in chosen) // _SAMPLED_ROWS)
    return concatenated([rows[i][:, ::stride].duplicate() for i in chosen], 1)

"""The two ways to hold an operator s·(I + αZᴴZ)⁻¹, and how each is built.

Samples are rows, so an operator multiplies from the right. Each frequency has its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from djlpy.dtypes import float64, promote
from djlpy.ndarray.array import NDArray
from djlpy.ops.linalg import finite
from djlpy.ops.op import adjoint
from djlpy.ops.positive_definite import INVERSE_CHOLESKY
from djlpy.redunet.recipe import Recipe
from djlpy.redunet.spectrum import constant, length, product

# With this few channels, elementwise work is quickest along the samples.
_FEW_CHANNELS = 16
# Past this bound on the condition number, a float32 factor loses digits that the step needs.
_ILL_CONDITIONED = 2000


@dataclass(frozen=True)
class Dense:
    """The matrix itself, shaped (frequency, d, d)."""

    array: NDArray

    def __call__(self, z: NDArray) -> NDArray:
        if z.shape[-1] <= _FEW_CHANNELS:
            return (self.array.mT @ z.mT).mT
        return product(z, self.array)

    def advance(self, z: NDArray, eta: float) -> NDArray:
        """z + η·(this times z). Many samples are spared two passes by changing the matrix."""
        if z.shape[1] < 4 * z.shape[2]:
            return self(z).muli(eta).addi(z)
        return Dense((self.array * eta).addi(z.manager.eye(z.shape[2], dtype=z.dtype)))(z)

    def times_columns(self, columns: NDArray) -> NDArray:
        """Multiply from the left."""
        return product(self.array, columns)

    def eigenvalues(self) -> NDArray:
        """The eigenvalues at each frequency, largest first."""
        return self.array.svdvals()


@dataclass(frozen=True)
class LowRank:
    """The Woodbury form s·(I − UᴴU), with U shaped (frequency, samples, d)."""

    array: NDArray
    scale: float

    def __call__(self, z: NDArray) -> NDArray:
        return product(self._coordinates(z), self.array).subi(z).muli(-self.scale)

    def advance(self, z: NDArray, eta: float) -> NDArray:
        """z + η·(this times z)."""
        return product(self._coordinates(z), self.array).subi(z).muli(-eta * self.scale).addi(z)

    def times_columns(self, columns: NDArray) -> NDArray:
        """Multiply from the left."""
        return adjoint(self(adjoint(columns)))

    def _coordinates(self, z: NDArray) -> NDArray:
        return product(z, adjoint(self.array))

    def floor(self, z: NDArray) -> NDArray:
        """A tight lower bound on the length of this times each unit sample, without the product."""
        c = self._coordinates(z)
        # ‖z − cU‖² = 1 − ‖c‖² − c(I − UUᴴ)cᴴ
        rest = c - c @ adjoint(self.array).gram()
        squared = 1 - length(c).square() - (rest * c.conj()).real().sum((0, 2))
        rounding = 1000 * float(np.finfo(z.dtype).eps)
        return (squared - rounding).maximum(0).sqrt() * self.scale

    def eigenvalues(self) -> NDArray:
        """The eigenvalues at each frequency, largest first."""
        frequencies, rank, channels = self.array.shape
        spanned = 1 - adjoint(self.array).gram().svdvals().flip(1)
        untouched = spanned.manager.ones((frequencies, channels - rank), spanned.dtype)
        return untouched.concat(spanned, 1) * self.scale


Operator: TypeAlias = Dense | LowRank


def invert(grams: NDArray, recipe: Recipe, which: Sequence[int]) -> tuple[NDArray, NDArray]:
    """Turn the stacked Gram matrices of some operators into their matrices and log-determinants."""
    alphas = recipe.alphas[which, None] / recipe.multiplicities
    inverses, logdets = regularised(grams, alphas).inverse_positive_definite()
    return inverses.muli(constant(recipe.scales[which, None, None, None], grams)), logdets


def factor(samples: NDArray, recipe: Recipe, which: int) -> tuple[NDArray, NDArray]:
    """Turn one operator's samples into its factor U and its log-determinants."""
    dtype = samples.dtype
    if recipe.channels / recipe.eps > _ILL_CONDITIONED:
        samples = samples.to_type(promote(dtype, float64))
    alphas = recipe.alphas[which] / recipe.multiplicities
    whitening, logdets = INVERSE_CHOLESKY.many(regularised(adjoint(samples).gram(), alphas))
    finite(logdets, "cholesky", "the matrix is not positive definite")
    whitening = whitening * constant(np.sqrt(alphas)[:, None, None], samples)
    return product(whitening, samples).to_type(dtype), logdets


def regularised(grams: NDArray, alphas: np.ndarray) -> NDArray:
    """I + αG for each Gram matrix G."""
    scaled = grams * constant(alphas[..., None, None], grams)
    return scaled.addi(grams.manager.eye(grams.shape[-1], dtype=grams.dtype))
